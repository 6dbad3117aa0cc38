# Makes mgcv_minima.json: small, noisy data sets whose GCV has several minima, with the one that mgcv finds.
# Run from the repository root: Rscript tests/fitting/mgcv_minima.R
suppressMessages(library(mgcv))
source("benchmarks/agreement_oracle.R")

answer <- function(seed, kind) {
  set.seed(seed)
  n <- if (kind == "rare events") 400 else 100
  d <- data.frame(x = round(runif(n), 3), z = round(runif(n)^2, 3))
  wave <- function(v) runif(1, 0, 0.7) * sin(v * exp(runif(1, 0, 3))) + runif(1, 0, 0.4) * sin(v * runif(1, 20, 60))
  eta <- wave(d$x) + wave(d$z)
  d$y <- switch(kind, binary = rbinom(n, 1, plogis(eta)), "rare events" = rpois(n, exp(eta - 3.3)), round(eta + rnorm(n), 3))
  case <- list(formula = "y ~ s(x, k=15) + s(z, k=15)", method = "GCV.Cp",
               family = switch(kind, binary = "binomial()", "rare events" = "poisson()", "gaussian()"))
  if (kind == "skewed") {
    d$x <- signif(exp(2.5 * qnorm(rank(d$x, ties.method = "first") / (n + 1)) + rnorm(n, 0, 0.05)), 6)
    case$formula <- "y ~ s(x, k=80)"
  }
  fit <- gam(as.formula(case$formula), eval(str2lang(case$family)), d)
  c(list(kind = kind, seed = seed, case = case, data = as.list(d)), smooth_answers(fit)[c("edf", "score")])
}

# Seeds on which a careless route ends in another minimum.
seeds <- list(binary = 67, "rare events" = c(32, 60), gaussian = 100, skewed = c(7, 19, 29))
records <- lapply(names(seeds), function(kind) lapply(seeds[[kind]], answer, kind))
write_lines_of_json(do.call(c, records), "tests/fitting/mgcv_minima.json")
