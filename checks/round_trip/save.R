# Rscript save.R FOLDER PATTERN saves each model whose name matches, and the tables.
arguments <- commandArgs(TRUE)
source("data.R"); source("models.R")
path <- function(name) file.path(arguments[1], name)
for (name in grep(arguments[2], names(models), value = TRUE, perl = TRUE)) {
  saveRDS(suppressWarnings(eval(models[[name]], new.env())), path(paste0(name, ".rds")), compress = FALSE)
}
for (name in c("d", "shuffled", "sheet")) write.csv(get(name), path(paste0(name, ".csv")), row.names = FALSE)
