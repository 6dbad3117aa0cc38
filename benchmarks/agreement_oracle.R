# mgcv as an oracle: its own fits and tests, with their numerical tolerances tightened.

# Smooth p-values come from psum.chisq, whose default absolute error of 2e-5 swamps the small ones.
precise_tail <- mgcv::psum.chisq
formals(precise_tail)[c("tol", "nlim")] <- list(1e-8, 1e7)
assignInNamespace("psum.chisq", precise_tail, "mgcv")

# `from` is an earlier fit's sp and scale, to go on from. Further arguments are for gam.control.
converged_fit <- function(analysis, data, from = NULL, ...) {
  engine <- if (is.null(analysis$engine)) "gam" else analysis$engine
  fit <- call(engine, str2lang(analysis$formula), family = str2lang(analysis$family), data = quote(data), method = analysis$method)
  tolerance <- if (nrow(data) > 1000) 1e-8 else 1e-10  # large fits spend minutes failing to reach the tighter one
  newton <- list(conv.tol = tolerance)
  if (!is.null(from) && engine == "gam") {
    fit$in.out <- list(sp = unlist(from$sp), scale = from$scale)
    newton <- list(conv.tol = 1e-9, maxHalf = 6)
  }
  fit$control <- list(epsilon = 1e-9, newton = newton, ...)
  if (!is.null(analysis$weights)) fit$weights <- as.name(analysis$weights)
  if (!is.null(analysis$ar_start)) fit$AR.start <- call("as.logical", as.name(analysis$ar_start))
  if (length(analysis$knots)) fit$knots <- lapply(analysis$knots, unlist)
  for (option in intersect(names(analysis), c("select", "gamma", "scale", "rho", "discrete", "drop.unused.levels"))) fit[[option]] <- analysis[[option]]
  suppressWarnings(eval(fit))
}

smooth_answers <- function(fit) {
  tests <- suppressWarnings(summary(fit))$s.table
  by_smooth <- function(each) I(sapply(fit$smooth, function(smooth) sum(each[smooth$first.para:smooth$last.para])))
  list(edf = by_smooth(fit$edf), reference_df = by_smooth(fit$edf1), p = I(unname(tests[, 4])), aic = AIC(fit), score = as.numeric(fit$gcv.ubre))
}

write_lines_of_json <- function(records, path) {
  lines <- sapply(records, jsonlite::toJSON, auto_unbox = TRUE, digits = I(8), na = "null")
  writeLines(c("[", paste(lines, collapse = ",\n"), "]"), path)
}
