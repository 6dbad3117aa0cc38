# Finds the data frame that a model was fitted to.
#
# A call's `data = d` proves nothing: d may have changed since, or may have been local to a function while
# another d is in reach. So a table counts only if it holds the values in the fit's own model frame.

# The fit, its table on the fitted rows, and the variables that code for a refit can use. The fit's call
# keeps a `data` only if running the call again would select the same rows.
with_its_data <- function(fit, caller, data, data_expression) {
  if (!is.null(data) && !is.data.frame(data)) fail("`data` must be a data frame.")
  gam <- gam_of(fit)
  scope <- copy_variables(c(all.names(gam$call), unlist(lapply(c(gam$formula), all.names))), caller)
  found <- if (is.null(data)) {
    find_table(gam, caller, scope)
  } else {
    list(table = data, expression = if (is.name(data_expression)) data_expression else quote(data))
  }
  rows <- fitted_rows(gam, found$table, scope)
  table <- if (!is.null(found)) as.data.frame(found$table)
  if (!is.null(rows)) table <- `rownames<-`(table[rows, , drop = FALSE], attr(gam$model, "row.names"))

  repeatable <- !is.null(found) && selects_same_rows(gam, found$table, scope)
  if (repeatable && is.name(found$expression)) scope[[as.character(found$expression)]] <- found$table
  if (!repeatable || !exists("data", scope, inherits = FALSE)) scope$data <- table
  original <- fit
  if (!is.null(fit[["call"]])) fit$call$data <- if (repeatable) found$expression
  list(fit = fit, original = original, table = table, scope = scope)
}

# The call's own data if it fits, or else the nearest data frame that does.
find_table <- function(gam, caller, scope) {
  expression <- gam$call$data
  table <- if (is.language(expression)) attempt(eval(expression, caller))
  if (is.data.frame(table) && (is.null(gam$model) || !is.null(fitted_rows(gam, table, scope)))) {
    return(list(table = table, expression = expression))
  }
  for (frame in frames_in_reach(caller)) {
    tables <- Filter(is.data.frame, sapply(ls(frame), function(name) attempt(frame[[name]]), simplify = FALSE))
    for (name in names(tables)[order(-lengths(tables))]) {
      if (!is.null(fitted_rows(gam, tables[[name]], scope))) {
        return(list(table = tables[[name]], expression = as.name(name)))
      }
    }
  }
}

# The positions of the model's rows in the table, or NULL if the table does not hold its values.
fitted_rows <- function(gam, table, scope) {
  variables <- as.list(attr(attr(gam$model, "terms"), "variables"))[-1]
  held <- Filter(function(v) all(all.vars(v) %in% names(table)) && deparse1(v) %in% names(gam$model), variables)
  if (length(held) < 2) return(NULL)
  own <- unclass(gam$model)[vapply(held, deparse1, "")]
  given <- lapply(held, function(variable) attempt(eval(variable, table, scope)))
  agree <- function(rows) {
    at_rows <- lapply(given, function(column) if (is.matrix(column)) column[rows, ] else column[rows])
    !anyNA(rows) && all(mapply(same_values, at_rows, own))
  }
  by_name <- match(rownames(gam$model), rownames(table))
  if (agree(by_name)) return(by_name)
  if (agree(seq_len(nrow(table)))) return(seq_len(nrow(table)))

  # dplyr numbers a subset's rows afresh, which leaves only their values to know them by.
  key <- function(columns) do.call(paste, unname(Filter(Negate(is.matrix), columns)))
  keys <- key(given)
  keys[keys %in% keys[duplicated(keys)]] <- NA
  by_value <- match(key(own), keys)
  if (!anyDuplicated(by_value) && agree(by_value)) by_value
}

selects_same_rows <- function(gam, table, scope) {
  if (is.null(gam$model)) return(TRUE) # Python then checks that the table reproduces the fit
  terms <- attr(gam$model, "terms")
  if (is.null(terms)) return(FALSE)
  environment(terms) <- scope
  by_row <- as.list(gam$call)[intersect(names(gam$call), c("subset", "weights", "offset", "AR.start"))]
  call <- as.call(c(stats::model.frame, list(terms, data = table, na.action = stats::na.omit), by_row))
  frame <- attempt(eval(call, scope))
  identical(rownames(frame), rownames(gam$model)) && all(mapply(same_values, frame, unclass(gam$model)[names(frame)]))
}

same_values <- function(a, b) {
  plain <- function(x) if (is.numeric(b)) as.numeric(x) else as.character(x)
  length(a) == length(b) && isTRUE(attempt(all.equal(plain(a), plain(b), tolerance = 1e-10)))
}

# The user's own variables among `names`, as they are now.
copy_variables <- function(names, caller) {
  scope <- new.env(parent = globalenv())
  for (frame in rev(frames_in_reach(caller))) {
    for (name in intersect(names, ls(frame, all.names = TRUE))) attempt(scope[[name]] <- frame[[name]])
  }
  scope
}

frames_in_reach <- function(frame) {
  if (identical(frame, globalenv())) return(list(frame))
  if (isNamespace(frame) || identical(frame, emptyenv())) return(list(globalenv()))
  c(frame, frames_in_reach(parent.env(frame)))
}

# The value, or NULL if there is none. Evaluating a user's expression again must leave no trace.
attempt <- function(expression) {
  seed <- globalenv()$.Random.seed
  on.exit(if (!is.null(seed)) assign(".Random.seed", seed, globalenv()))
  tryCatch(suppressMessages(suppressWarnings(expression)), error = function(error) NULL)
}
