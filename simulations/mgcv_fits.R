# Fit each model in DIR/models.csv with mgcv, to a tight tolerance, and write DIR/mgcv.csv.
# Usage: Rscript mgcv_fits.R DIR
suppressMessages(library(mgcv))
folder <- commandArgs(TRUE)[1]
models <- read.csv(file.path(folder, "models.csv"))
control <- gam.control(newton = list(conv.tol = 1e-10), mgcv.tol = 1e-12, epsilon = 1e-10)

fits <- lapply(seq_len(nrow(models)), function(i) {
  model <- models[i, ]
  fit <- gam(
    as.formula(model$formula),
    family = model$family, data = read.csv(file.path(folder, paste0(model$case, ".csv"))),
    method = if (model$method == "GCV") "GCV.Cp" else model$method, control = control
  )
  edf <- sapply(fit$smooth, function(smooth) sum(fit$edf[smooth$first.para:smooth$last.para]))
  data.frame(mgcv_edf = edf, mgcv_score = as.numeric(fit$gcv.ubre))
})
write.csv(do.call(rbind, fits), file.path(folder, "mgcv.csv"), row.names = FALSE)
