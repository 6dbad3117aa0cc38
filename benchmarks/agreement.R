# Makes agreement.json: the p-values of mgcv's converged fits to a corpus, with precise tail probabilities.
# Run from the repository root: Rscript benchmarks/agreement.R CORPUS_DIR
suppressMessages({library(mgcv); library(jsonlite)})
source("benchmarks/agreement_oracle.R")
folder <- commandArgs(TRUE)[1]

answer <- function(analysis) {
  message(analysis$id)
  data <- read.csv(file.path(folder, analysis$frame), check.names = FALSE)
  for (name in unlist(analysis$factors)) data[[name]] <- factor(data[[name]])
  record <- list(id = analysis$id, p = smooth_answers(converged_fit(analysis, data))$p)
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

analyses <- fromJSON(file.path(folder, "analyses.json"), simplifyVector = FALSE)
in_scope <- function(analysis) !grepl("gaulss|cox|gevlss|ocat", analysis$family) && !grepl('"ds"', analysis$formula)
write_lines_of_json(lapply(Filter(in_scope, analyses), answer), "benchmarks/agreement.json")
