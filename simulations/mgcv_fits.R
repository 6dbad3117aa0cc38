# Fit each model in DIR/models.csv with mgcv, to a tight tolerance, and write DIR/mgcv.csv.
# Usage: Rscript mgcv_fits.R DIR
suppressMessages(library(mgcv))
folder <- commandArgs(TRUE)[1]
models <- read.csv(file.path(folder, "models.csv"))
control <- gam.control(newton = list(conv.tol = 1e-10), mgcv.tol = 1e-12, epsilon = 1e-10)

# Gaussian REML for one smooth at mgcv's own lambda, from its own matrices and every eigenvalue of the penalty.
# The score that mgcv reports departs from this once the eigenvalues span about eleven orders of magnitude.
textbook_reml <- function(fit) {
  X <- model.matrix(fit)
  rank <- fit$smooth[[1]]$rank
  S <- fit$sp * rbind(0, cbind(0, fit$smooth[[1]]$S[[1]]))
  A <- crossprod(X) + S
  misfit <- sum(fit$y^2) - sum(crossprod(X, fit$y) * solve(A, crossprod(X, fit$y), tol = 0))
  left <- nrow(X) - (ncol(X) - rank)
  log_det_s <- sum(log(eigen(S, symmetric = TRUE, only.values = TRUE)$values[seq_len(rank)]))
  as.numeric(left * (1 + log(2 * pi * misfit / left)) + determinant(A)$modulus - log_det_s) / 2
}

fits <- lapply(seq_len(nrow(models)), function(i) {
  model <- models[i, ]
  fit <- gam(
    as.formula(model$formula),
    family = model$family, data = read.csv(file.path(folder, paste0(model$case, ".csv"))),
    method = if (model$method == "GCV") "GCV.Cp" else model$method, control = control
  )
  edf <- sapply(fit$smooth, function(smooth) sum(fit$edf[smooth$first.para:smooth$last.para]))
  simple <- model$family == "gaussian" && model$method == "REML" && length(fit$sp) == 1
  data.frame(mgcv_edf = edf, mgcv_score = if (simple) textbook_reml(fit) else as.numeric(fit$gcv.ubre))
})
write.csv(do.call(rbind, fits), file.path(folder, "mgcv.csv"), row.names = FALSE)
