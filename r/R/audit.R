#' Audit the basis dimensions of a GAM
#'
#' Says, for each smooth, whether its basis dimension `k` was large enough,
#' which `k` to use, and whether any conclusion changes. `edf_audit()` is
#' another name for `audit()`.
#'
#' The data frame that the model was fitted to is looked for where `audit()` is
#' called, and is used only if it holds the model's own values. Its other
#' columns can then be named in `time`, `group` and `space`, and are searched
#' for series and groups that the model leaves out.
#'
#' A verdict is never a warning. Bad input is an error of class
#' `edf_audit_error`, or a warning if other models can still be audited.
#'
#' @param fit A model from [mgcv::gam()], [mgcv::bam()], [mgcv::gamm()] or
#'   `gamm4::gamm4()`, or a list that holds such models.
#' @param data The data frame of the fit, if it is not in reach.
#' @param time The name of the column that puts the rows in order.
#' @param group The name of the column that says which rows belong together.
#' @param space The names of the two columns that place each row, where no
#'   smooth of the model does.
#' @param refit `FALSE` judges the model as fitted only.
#' @param threshold An edf ratio above this is flagged.
#' @param tolerance `k` stops doubling when edf changes by less than this share.
#' @param max_k The largest `k` to try; for a tensor, the product of its margins.
#' @param cv Add held-out scores over this many folds.
#' @param seed For folds, permutations and samples of rows. R's own random
#'   numbers are left alone.
#' @param gamma The fit's `gamma`, if its call gave that as a variable.
#' @param jobs How many models to audit at a time.
#'
#' @return An object of class `edf_audit`: a list with the fields of the
#'   command's JSON document, such as `models[[1]]$terms`. Print it, [plot][plot.edf_audit] it,
#'   make it a [data frame][as.data.frame.edf_audit], or pass it to [repair()]
#'   or [report()].
#' @seealso [edf_audit_available()] on installing the Python package.
#' @examplesIf edf_audit_available()
#' fit <- mgcv::gam(accel ~ s(times, k = 5), data = MASS::mcycle, method = "REML")
#' result <- audit(fit)
#' result
#' as.data.frame(result)[c("label", "verdict", "recommended_k")]
#' @export
audit <- function(fit, data = NULL, time = NULL, group = NULL, space = NULL, refit = TRUE,
                  threshold = 0.8, tolerance = 0.1, max_k = NULL, cv = NULL, seed = 0,
                  gamma = NULL, jobs = 1) {
  keywords <- mget(setdiff(names(formals()), c("fit", "data")))
  fits <- find_fits(fit, name_of(substitute(fit), "fit"))
  findings("audit", lapply(fits, with_its_data, parent.frame(), data, substitute(data)), keywords)
}

#' @rdname audit
#' @export
edf_audit <- audit

#' Does a choice between models survive a larger k?
#'
#' Ranks models of the same rows and response as they were fitted, and again
#' with a large `k`.
#'
#' @param ... Two or more models, or a list of them.
#' @param cv Also score the models on this many shared folds.
#' @param match_edf Also compare the models at this total edf.
#' @inheritParams audit
#' @return An object like that of [audit()], whose `ranking_changed` is the
#'   answer. As a data frame it has one row a model.
#' @examplesIf edf_audit_available()
#' by_wind <- mgcv::gam(Temp ~ s(Wind), data = airquality, method = "REML")
#' by_day <- mgcv::gam(Temp ~ s(Day, k = 4), data = airquality, method = "REML")
#' compare(by_wind, by_day)
#' @export
compare <- function(..., data = NULL, time = NULL, group = NULL, space = NULL, threshold = 0.8,
                    tolerance = 0.1, max_k = NULL, cv = NULL, match_edf = NULL, seed = 0,
                    gamma = NULL) {
  keywords <- mget(setdiff(names(formals()), c("...", "data")))
  given <- list(...)
  typed <- as.character(Map(name_of, as.list(substitute(list(...)))[-1], sprintf("model %d", seq_along(given))))
  names(given) <- names_or(given, typed)
  fits <- do.call(c, unname(Map(find_fits, given, names(given))))
  if (length(fits) < 2) fail("A comparison needs at least two models.")
  names(fits) <- make.unique(names(fits))
  findings("compare", lapply(fits, with_its_data, parent.frame(), data, substitute(data)), keywords)
}

#' Write a report
#'
#' @param result The result of [audit()] or [compare()].
#' @param file The report's path. It ends in `.html`, `.md` or `.csv`.
#' @return `file`, invisibly.
#' @examplesIf edf_audit_available()
#' fit <- mgcv::gam(accel ~ s(times, k = 5), data = MASS::mcycle, method = "REML")
#' report(audit(fit), tempfile(fileext = ".md"))
#' @export
report <- function(result, file) {
  kept <- kept_with(result)
  if (!is.character(file) || length(file) != 1) fail("`file` must be one path.")
  if (!dir.exists(session_folder(kept$folder))) { # the result is from an earlier session
    kept <- kept_with(findings(kept$call, kept$models, kept$keywords))
  }
  ask_python(list(call = "report", file = path.expand(file)), session_folder(kept$folder))
  invisible(file)
}

findings <- function(call, models, keywords) {
  folder <- tempfile("edfaudit")
  dir.create(folder)
  on.exit(unlink(file.path(folder, seq_along(models)), recursive = TRUE))
  saved <- Map(save_model, models, names(models), file.path(folder, seq_along(models)))
  answer <- ask_python(list(call = call, models = unname(saved), keywords = keywords), folder)

  problems <- vapply(answer$document$errors, function(error) paste0(error$name, ": ", error$message), "")
  if (!length(answer$document$models)) fail(paste(problems, collapse = "\n"))
  for (problem in problems) warning(problem, call. = FALSE)
  kept <- c(
    answer[c("rows", "text", "markdown")],
    list(call = call, models = models, keywords = keywords, folder = basename(folder))
  )
  structure(answer$document, kept = kept, class = "edf_audit")
}

kept_with <- function(result) {
  if (!inherits(result, "edf_audit")) fail("`result` must come from audit() or compare().")
  attr(result, "kept")
}

session_folder <- function(name) file.path(tempdir(), basename(name))

fail <- function(...) stop(errorCondition(paste0(...), class = "edf_audit_error"))
