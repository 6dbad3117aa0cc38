# What an R user runs in place of `edf-audit fit.rds`. Usage: Rscript loop.R fit.rds K...
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
saved <- readRDS(arguments[1])
for (k in as.integer(arguments[-1])) {
  smooths <- sapply(saved$smooth, function(smooth) sprintf("s(%s, k = %d)", smooth$term, k))
  model <- gam(update(formula(saved$pterms), reformulate(c(".", smooths))), data = saved$model, method = "REML")
  cat(sapply(model$smooth, function(smooth) sum(model$edf[smooth$first.para:smooth$last.para])), "\n")
}
