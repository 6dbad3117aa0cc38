# Time mgcv's bare refits. Usage: Rscript refits.R jobs.json; prints JSON. See peers.py for the fields.
suppressMessages({library(mgcv); library(jsonlite)})

cpu <- function() sum(proc.time()[1:2])

refit <- function(job, rung, frame) {
  fit <- as.call(c(as.name(job$engine), str2lang(rung$formula), data = quote(frame), job$arguments,
                   lapply(job$code, str2lang)))
  if (length(rung$knots)) fit$knots <- lapply(rung$knots, unlist)
  model <- suppressWarnings(eval(fit))
  if (!inherits(model, "gam")) model <- model$gam
  I(sapply(model$smooth, function(smooth) sum(model$edf[smooth$first.para:smooth$last.para])))
}

time_job <- function(job) {
  if (job$engine == "gamm4") suppressMessages(library(gamm4))
  frame <- read.csv(job$table, check.names = FALSE)
  for (name in job$factors) frame[[name]] <- factor(frame[[name]])
  times <- numeric()
  while (length(times) < request$most_runs && sum(times) < request$patience) {
    start <- cpu()
    edf <- lapply(job$rungs, function(rung) refit(job, rung, frame))
    times <- c(times, cpu() - start)
  }
  list(seconds = min(times), edf = edf)
}

request <- fromJSON(commandArgs(TRUE)[1], simplifyVector = FALSE)
# Loading mgcv's code is not part of a refit.
invisible(gam(dist ~ s(speed), data = cars, method = "REML"))
invisible(bam(dist ~ s(speed), data = cars, discrete = TRUE))
cat(toJSON(lapply(request$jobs, time_job), auto_unbox = TRUE, digits = NA))
