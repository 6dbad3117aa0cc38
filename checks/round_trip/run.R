# Rscript run.R FOLDER runs the code of each job, and writes what it fitted beside what the original did.
folder <- commandArgs(TRUE)[1]
source("data.R")

gam_of <- function(m) if (inherits(m, "gam")) m else if (inherits(m, "train")) m$finalModel else if (inherits(m, "model_fit")) m$fit else m$gam

# gamm and gamm4 hand each smooth to the mixed model as random effects named Xr, in groups of their own.
lme_errors <- function(lme) {
  parts <- lme$modelStruct
  own <- vapply(parts$reStruct, function(pd) any(startsWith(unlist(Names(pd)), "Xr")), NA)
  random <- lapply(parts$reStruct[!own], function(pd) list(sub("LogChol|Natural", "Symm", class(pd)[1]), Names(pd)))
  structure_of <- function(part) if (!is.null(part)) list(
    sub("ARMA", "AR1", class(part)[1]), length(coef(part)), setdiff(all.vars(formula(part)), names(own)[own]),
    if (!length(coef(part))) unname(coef(part, FALSE, allCoef = TRUE)))
  list(random, structure_of(parts$corStruct), structure_of(parts$varStruct))
}
mer_errors <- function(mer) {
  effects <- mer@cnms[!startsWith(names(mer@cnms), "Xr")]
  sort(paste(vapply(strsplit(gsub("[()]", "", names(effects)), ":"), function(g) toString(sort(g)), ""), sapply(effects, toString)))
}
ends <- function(smooth) lapply(if (is.null(smooth$margin)) list(smooth) else smooth$margin, function(margin) {
  if (inherits(margin, c("cyclic.smooth", "cr.smooth"))) range(margin$xp)
  else if (inherits(margin, "cpspline.smooth")) range(margin$knots)
})

facts <- function(m, sorted) {
  g <- gam_of(m)
  rows <- if (sorted) order(rownames(g$model)) else TRUE
  column <- function(values) if (!is.null(values)) as.numeric(as.matrix(values)[rows, ])
  offset <- if (is.null(g$offset)) model.offset(g$model) else unlist(g$offset)
  list(
    rows = column(g$y), weights = column(if (is.null(m$lme)) g$prior.weights else g$model[["(weights)"]]),
    offsets = if (any(offset != 0)) column(offset),
    terms = list(unname(g$nsdf), lapply(g$smooth, function(s) list(class(s), length(s$S)))),
    knots = lapply(g$smooth, ends),
    family = list(sub("[(].*", "", g$family$family), g$family$link, g$family$n.theta, g$scale.estimated),
    errors = list(g$AR1.rho, g$model[["(AR.start)"]], if (!is.null(m$lme)) lme_errors(m$lme), if (!is.null(m$mer)) mer_errors(m$mer)),
    criterion = list(g$method, class(g)[1], is.null(g$dinfo)),
    fit = list(column(g$linear.predictors), unname(g$gcv.ubre)))
}

run <- function(job) {
  where <- new.env()
  if (nzchar(job$table)) where$data <- read.csv(file.path(folder, job$table), check.names = FALSE)
  if (nzchar(job$file)) where$fit <- eval(str2lang(paste0("saved", job$path)), list(saved = readRDS(file.path(folder, job$file))))
  capture.output(new <- suppressMessages(suppressWarnings(eval(parse(text = job$code), where))))
  if (!is.null(where$doubled)) new <- where$doubled
  g <- gam_of(new)
  differ <- character()
  if (nzchar(job$file)) {
    same <- strsplit(job$same, " ")[[1]]
    both <- lapply(list(where$fit, new), facts, sorted = job$sorted)
    close <- function(key) isTRUE(all.equal(both[[1]][[key]], both[[2]][[key]], tolerance = if (key == "fit") 2e-3 else 1e-8, check.attributes = FALSE))
    differ <- Filter(Negate(close), same)
  }
  edf <- vapply(g$smooth, function(s) sum(g$edf[s$first.para:s$last.para]), 0)
  c(differ = toString(differ), edf = paste(edf, collapse = " "), rows = NROW(g$y), error = "")
}

jobs <- read.csv(file.path(folder, "jobs.csv"), colClasses = c(sorted = "logical"), encoding = "UTF-8")
jobs[is.na(jobs)] <- ""
failed <- function(error) c(differ = "", edf = "", rows = 0, error = conditionMessage(error))
results <- lapply(seq_len(nrow(jobs)), function(i) tryCatch(run(jobs[i, ]), error = failed))
write.csv(do.call(rbind, results), file.path(folder, "results.csv"), row.names = FALSE)
