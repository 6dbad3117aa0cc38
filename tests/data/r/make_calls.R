# Makes calls.RData, from some models of the round trip and a few more. Run it here: Rscript make_calls.R
# It was run with R 4.2.2 and mgcv 1.8-41.
for (script in c("data.R", "models.R")) source(file.path("../../../checks/round_trip", script))
chosen <- c(
  "rows_dropped", "native_pipe", "function_literal", "magrittr_dot", "random_rows", "do_call_transformed",
  "each_in_loop", "each_basis", "settings_in_variables", "two_stage_rho", "two_stage_gamma_reml", "two_stage_sp",
  "bam_offset", "gamm_subset", "factor_smooth", "discrete_factor_smooth")
fits <- lapply(models[chosen], function(model) eval(model, new.env(parent = globalenv())))

# Small chunks and few bins do to these rows what bam's defaults do to a hundred thousand.
rows <- transform(data.frame(x = round(runif(2000), 4), w = rep(c(.3, 3), 1000), a = round(runif(2000), 1)),
                  y = round(sin(22 * x) + a + rnorm(2000, 0, .3), 2))
fits$sampled <- bam(y ~ s(x, bs = "cr") + offset(a), data = rows, weights = w, chunk.size = 200)
fits$rounded <- bam(y ~ s(x, k = 15) + offset(a), data = rows, weights = w, discrete = 120)

lean <- function(fit) {
  if (!inherits(fit, "gam")) return(if (is.null(fit$lme)) lapply(fit, lean) else fit)
  fit[c("residuals", "fitted.values", "weights", "working.weights", "wt", "z", "hat", "std.rsd", "G", "qrx", "F", "R", "Ve", "Vc", "rV")] <- NULL
  fit$family <- structure(fit$family[c("family", "link")], class = "family")
  if (!is.null(fit$dinfo)) fit$dinfo <- list(discrete = TRUE)
  fit$smooth <- lapply(fit$smooth, function(smooth) {smooth$margin[[1]]$form <- NULL; if (!length(unlist(smooth$margin))) smooth$margin <- NULL; smooth})
  fit
}
fits <- lapply(fits, lean)
save(list = names(fits), envir = list2env(fits), file = "calls.RData", compress = "xz")
