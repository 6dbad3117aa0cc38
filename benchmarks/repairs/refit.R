# Rscript refit.R FOLDER runs each NAME.R on NAME.csv, and saves the model, its rows and its edf.
# A model that takes over two minutes counts as one that does not run.
suppressMessages(library(mgcv))
for (script in list.files(commandArgs(TRUE)[1], "[.]R$", full.names = TRUE)) {
  path <- function(ending) sub("[.]R$", ending, script)
  where <- list2env(list(data = read.csv(path(".csv"), check.names = FALSE)))
  outcome <- tryCatch({
    setTimeLimit(cpu = 120)
    capture.output(model <- suppressMessages(suppressWarnings(eval(parse(script), where))))
    saveRDS(model, path(".rds"), compress = FALSE)
    g <- if (inherits(model, "gam")) model else model$gam
    rows <- if (is.null(where$fit_data)) where$data else where$fit_data
    write.csv(rows, path(".rows.csv"), row.names = FALSE)
    vapply(g$smooth, function(s) sum(g$edf[s$first.para:s$last.para]), 0)
  }, error = conditionMessage)
  setTimeLimit()
  writeLines(as.character(outcome), path(".edf"))
}
