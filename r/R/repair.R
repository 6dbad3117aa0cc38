#' Fit the repaired model
#'
#' Runs the code that the audit recommends, with a larger `k` and any remedy
#' for another fault, on the data that the model was fitted to.
#'
#' @inheritParams report
#' @param model Of several models, the name or position of one.
#' @return The fitted model: a `gam` or `bam` object, or the list that `gamm`
#'   or `gamm4` returns. A remedy for correlated errors can turn one into the
#'   other, and can sort the rows, which keep their names. Where nothing is to
#'   change it is the original, with a message. Several models give a named
#'   list, unless `model` picks one.
#' @examplesIf edf_audit_available()
#' fit <- mgcv::gam(accel ~ s(times, k = 5), data = MASS::mcycle, method = "REML")
#' better <- repair(audit(fit))
#' AIC(fit, better)
#' @importFrom mgcv gam
#' @export
repair <- function(result, model = NULL) {
  models <- kept_with(result)$models
  repaired <- lapply(chosen_models(result, model), function(record) refit(record, models[[record$name]]))
  if (length(models) == 1 || length(model) == 1) repaired[[1]] else repaired
}

refit <- function(record, model) {
  if (!record$refitted) {
    fail("The audit did not refit ", record$name, ", so it has no repair. ", paste(record$notes, collapse = " "))
  }
  same_k <- vapply(record$terms, function(term) all(term$recommended_k == term$k_margins), NA)
  if (is.null(record$repaired) && all(same_k)) {
    message("The audit recommends no change to ", record$name, ".")
    return(model$original)
  }
  code <- parse(text = record$recommended, keep.source = FALSE, encoding = "UTF-8")
  if (!"mgcv" %in% .packages()) attachNamespace("mgcv") # families such as tw() look for its functions there
  # Another package may mask mgcv's gam().
  from_mgcv <- mget(intersect(all.names(code), getNamespaceExports("mgcv")), asNamespace("mgcv"))
  variables <- as.list(model$scope, all.names = TRUE)
  variables$fit <- model$original
  eval(code, list2env(variables, parent = list2env(from_mgcv, parent = globalenv())))
}

chosen_models <- function(result, model) {
  records <- stats::setNames(result$models, vapply(result$models, `[[`, "", "name"))
  chosen <- if (is.null(model)) records else records[model]
  if (!length(chosen) || any(vapply(chosen, is.null, NA))) {
    fail("`model` must be one of: ", toString(names(records)), ".")
  }
  chosen
}
