#' @export
print.edf_audit <- function(x, ...) {
  writeLines(kept_with(x)$text)
  invisible(x)
}

#' @exportS3Method knitr::knit_print
knit_print.edf_audit <- function(x, ...) {
  knitr::asis_output(paste0("\n\n", kept_with(x)$markdown, "\n"))
}

#' The verdicts as a data frame
#'
#' @param x The result of [audit()] or [compare()].
#' @param row.names,optional,... Not used.
#' @return One row a smooth, with the columns `model`, `label`, `verdict`, `k`,
#'   `recommended_k`, `edf` and more. For a tensor, `k` and `recommended_k` are
#'   the products of the margins, and `recommended_margins` has them as text.
#'   A comparison has one row a model.
#' @examplesIf edf_audit_available()
#' fit <- mgcv::gam(accel ~ s(times, k = 5), data = MASS::mcycle, method = "REML")
#' as.data.frame(audit(fit, refit = FALSE))[c("label", "edf", "ratio", "verdict")]
#' @export
as.data.frame.edf_audit <- function(x, row.names = NULL, optional = FALSE, ...) {
  rows <- kept_with(x)$rows
  column <- function(name, as_one = identity) {
    unlist(lapply(rows, function(row) if (is.null(row[[name]])) NA else as_one(row[[name]])))
  }
  fields <- unique(unlist(lapply(rows, names)))
  columns <- sapply(fields, column, simplify = FALSE)
  if ("recommended_k" %in% fields) {
    columns$recommended_k <- as.numeric(column("recommended_k", prod))
    columns$recommended_margins <- as.character(column("recommended_k", function(k) paste(k, collapse = "x")))
  }
  list2DF(columns)
}
