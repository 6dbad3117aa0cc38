# Makes agreement.json: mgcv's p-values for a corpus, and its fits on the higher rungs, at tight tolerances.
# Run from the repository root: Rscript benchmarks/agreement.R CORPUS_DIR
suppressMessages({library(mgcv); library(jsonlite)})
source("benchmarks/agreement_oracle.R")
folder <- commandArgs(TRUE)[1]

read <- function(name) fromJSON(file.path(folder, name), simplifyVector = FALSE)
stored <- read("mgcv_results.json")
names(stored) <- sapply(stored, `[[`, "id")

# A stored rung's search, taken on until it settles. Gaussian GCV has a tolerance of its own.
higher_rung <- function(rung, analysis, data) {
  analysis$formula <- rung$formula
  analysis$knots <- rung$knots
  settle <- function(from) converged_fit(analysis, data, from, mgcv.tol = 1e-10)
  # Under select = TRUE, rounding can give this fit another number of λ than the stored one.
  fit <- tryCatch(settle(rung), error = function(e) settle(NULL))
  c(smooth_answers(fit)[c("edf", "score")], list(sp = I(unname(fit$sp))))
}

answer <- function(analysis) {
  message(analysis$id)
  data <- read.csv(file.path(folder, analysis$frame), check.names = FALSE)
  for (name in unlist(analysis$factors)) data[[name]] <- factor(data[[name]])
  converged <- function(rung) rung$converged && (is.null(rung$outer) || rung$outer == "full convergence")
  higher <- lapply(Filter(converged, stored[[analysis$id]]$rungs[-1]), higher_rung, analysis, data)
  record <- list(id = analysis$id, p = smooth_answers(converged_fit(analysis, data))$p, higher = higher)
  if (grepl('bs="(cs|fs)"', analysis$formula)) {
    # These bases hang on eigenvectors of a repeated eigenvalue, which rounding errors choose. Changing the
    # covariates in their last digits shows how far that moves mgcv's own edf.
    set.seed(1)
    jitter <- function(column) if (is.double(column)) column * (1 + 1e-13 * runif(1)) else column
    again <- replicate(8, smooth_answers(converged_fit(analysis, replace(data, TRUE, lapply(data, jitter))))$edf)
    record$edf_spread <- max(apply(rbind(again), 1, function(edf) diff(range(edf))))
  }
  record
}

write_lines_of_json(lapply(read("analyses.json"), answer), "benchmarks/agreement.json")
