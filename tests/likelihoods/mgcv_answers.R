# Makes simulated.csv, mgcv_answers.json (mgcv's converged fits at two k) and saved.RData (some of those fits).
# Run from the repository root: Rscript tests/likelihoods/mgcv_answers.R
suppressMessages(library(mgcv))
source("benchmarks/agreement_oracle.R")

set.seed(11)
n <- 300
d <- data.frame(x = runif(n), z = runif(n), v = rnorm(n), o = rnorm(n, 0, 0.2), w = runif(n, 0.5, 2),
                f = factor(sample(c("a", "b", "c"), n, TRUE)), site = sample(1:4, n, TRUE))
first <- with(d, sin(2 * pi * x) + 0.3 * (f == "b"))
second <- with(d, 0.6 * cos(2 * pi * z))
d$heavy <- 5 + first + second + 0.4 * rt(n, 4)
d$uneven <- 5 + first + rnorm(n, 0, 0.5 * exp(second))
d$grade <- findInterval(2 * first + second + rlogis(n), c(-1, 0.5, 2)) + 1
positive <- function(rate) qpois(runif(n, dpois(0, rate), 1), rate)
d$tied <- rbinom(n, 1, 1 - exp(-exp(0.5 * (first + second)))) * positive(exp(1 + first + second))
d$hurdle <- rbinom(n, 1, 1 - exp(-exp(second))) * positive(exp(1 + first))
latent <- 4 + first + second + rnorm(n, 0, 0.5)
d$low <- ifelse(d$site == 1, floor(latent), pmin(pmax(latent, 3), 5.2))
d$high <- ifelse(d$site == 1, d$low + 1, ifelse(latent < 3, -Inf, ifelse(latent > 5.2, Inf, latent)))
d$time <- ceiling(10 * rexp(n, exp(first + second + 0.3 * d$site)))
d$event <- rbinom(n, 1, 0.75)
d$amount <- rgamma(n, 4 / exp(second), 4 / exp(second + first))
d$kind <- max.col(cbind(0, 1.5 * first, 2 * second) - log(matrix(rexp(3 * n), n))) - 1
d$maximum <- 5 + first + 0.5 * exp(second) * (rexp(n)^-0.1 - 1) / 0.1
d$catch <- rgamma(n, 2 * rpois(n, 2 * exp(first / 2 - second)), 4 * exp(-first / 2 - second))
d$skewed <- first + 0.4 * exp(second) * sinh((asinh(rnorm(n)) + 0.5) / 0.9)
d[] <- lapply(d, function(column) if (is.double(column)) signif(column, 4) else column)
write.csv(d, "tests/likelihoods/simulated.csv", row.names = FALSE, quote = FALSE)

cases <- list()
add <- function(formula, family, data = "simulated", method = "REML", ...) {
  cases[[length(cases) + 1]] <<- list(formula = formula, family = family, data = data, method = method, ...)
}
usual <- function(response, more = "") paste0(response, " ~ s(x, k=K) + s(z, k=K) + f", more)
several <- function(response, ...) sprintf("list(%s)", paste(paste(response, "~ s(x, k=K) + f"), "~ s(z, k=K)", ..., sep = ", "))

add(usual("heavy"), "scat()", save = TRUE)
add(usual("heavy", " + offset(o)"), 'scat(link="log", min.df=2.5)', method = "ML", save = TRUE)
add(usual("heavy"), "scat(theta=c(5, 0.4))", gamma = 1.3, save = TRUE)
add(usual("grade"), "ocat(R=4)", save = TRUE)
add(usual("grade"), "ocat(theta=c(1.5, 1.5))", weights = "w")
add(usual("tied"), "ziP(b=0.1)", save = TRUE)
add(usual("tied"), "ziP(theta=c(-0.5, -0.7))")
add(usual("cbind(low, high)"), "cnorm()", save = TRUE)
add(usual("cbind(low, high)"), 'cnorm(link="log")', weights = "w")
add(usual("time", " + v + offset(o)"), "cox.ph()", weights = "event")
add(usual("cbind(time, site)"), "cox.ph()", weights = "event", save = TRUE)
add('time ~ s(x, by=f, k=K) + s(z, k=K) + s(f, bs="re")', "cox.ph()", weights = "event")
add(several("uneven"), "gaulss()")
add("list(uneven ~ s(x, k=K) + v + offset(o), ~ s(x, k=K) + s(z, k=K) + f + offset(o/2) - 1)", 'gaulss(link=list("log", "logb"), b=0.05)', save = TRUE)
add("list(uneven ~ te(x, z, k=4), ~ s(z, k=K) + v)", "gaulss()", gamma = 1.2)
add(several("amount"), "gammals(b=-5)", save = TRUE)
add(several("amount"), 'gammals(link=list("identity", "identity"))')
add(several("hurdle"), "ziplss()", save = TRUE)
add(several("kind"), "multinom(K=2)", save = TRUE)
add(several("maximum", "~ 1"), "gevlss()", save = TRUE)
add(several("maximum", "~ v"), 'gevlss(link=list("log", "identity", "identity"))')
add("list(catch ~ s(x, k=K) + f, ~ 1, ~ s(z, k=K))", "twlss(a=1.05)", save = TRUE)
add(several("skewed", "~ 1", "~ 1"), "shash(phiPen=0.01)", save = TRUE)

add("medv ~ s(lstat, k=K) + s(rm, k=K)", "scat()", "MASS::Boston")
add("cbind(medv, ifelse(medv == 50, Inf, medv)) ~ s(lstat, k=K) + s(rm, k=K)", "cnorm()", "MASS::Boston")
add("stage ~ s(bili, k=K) + s(albumin, k=K)", "ocat(R=4)", "survival::pbc")
add("y ~ s(base, k=K) + trt", "ziP()", "MASS::epil")
add("cbind(time, trt) ~ s(karno, k=6) + s(age, k=K)", "cox.ph()", "survival::veteran", weights = "status")
add("list(accel ~ s(times, k=K), ~ s(times, k=K))", "gaulss()", "MASS::mcycle")
add("list(Ozone ~ s(Temp, k=K) + s(Wind, k=K), ~ s(Temp, k=K))", "gammals()", "datasets::airquality")
add("list(y ~ s(base, k=K) + trt, ~ s(base, k=K))", "ziplss()", "MASS::epil")
add("list(status ~ s(age, k=K), ~ s(bili, k=K) + s(age, k=K))", "multinom(K=2)", "survival::pbc")
add("list(Temp ~ s(I(31 * Month + Day), k=K), ~ s(Wind, k=K), ~ 1)", "gevlss()", "datasets::airquality")
add("list(y ~ s(base, k=K), ~ 1, ~ s(age, k=6))", "twlss(a=1.2)", "MASS::epil")
add("list(medv ~ s(lstat, k=K), ~ s(lstat, k=K), ~ 1, ~ 1)", "shash()", "MASS::Boston")

# bam has its own estimate of a family's parameters.
by_bam <- function(response, family) add(usual(response), family, method = "fREML", engine = "bam")
by_bam("heavy", "scat()")
by_bam("grade", "ocat(R=4)")
by_bam("tied", "ziP()")
by_bam("cbind(low, high)", "cnorm()")

# A family's functions are mgcv's code. Only the numbers in their environments are kept.
without_code <- function(fit) {
  for (name in names(fit$family)) {
    part <- fit$family[[name]]
    if (name %in% c("getTheta", "ll")) {
      numbers <- Filter(is.numeric, as.list(environment(part), all.names = TRUE))
      fit$family[[name]] <- as.function(alist(NULL), list2env(numbers, parent = emptyenv()))
    } else if (!is.atomic(part)) fit$family[[name]] <- NULL
  }
  unread <- c("Vp", "Ve", "Vc", "R", "rV", "F", "Sl", "St", "L", "lbb", "db.drho", "dw.drho", "outer.info", "hat", "dlcoef")
  fit[c(unread, "residuals", "fitted.values", "weights", "working.weights", "z")] <- NULL
  fit$smooth <- lapply(fit$smooth, function(smooth) replace(smooth, c("UZ", "Xu"), NULL))
  fit
}

answers <- saved <- list()
for (case in cases) for (k in c(8, 16)) {
  data <- if (case$data == "simulated") d else eval(str2lang(case$data))
  record <- case[names(case) != "save"]
  record$formula <- gsub("k=K", paste0("k=", k), case$formula)
  fit <- converged_fit(record, data)
  parametric <- summary(fit)$p.table
  predicted <- predict(fit, se.fit = TRUE)
  answers[[length(answers) + 1]] <- c(record, smooth_answers(fit), list(
    labels = I(sapply(fit$smooth, `[[`, "label")), sp = I(unname(fit$sp)), log_likelihood = as.numeric(logLik(fit)),
    names = I(as.character(rownames(parametric))), estimates = I(as.numeric(parametric[, 1])), errors = I(as.numeric(parametric[, 2])),
    first_row = I(unname(as.matrix(predicted$fit)[1, ])), first_errors = I(unname(as.matrix(predicted$se.fit)[1, ])),
    residuals = unname(residuals(fit)[1:6])
  ))
  if (k == 8 && isTRUE(case$save)) saved[[paste(length(answers))]] <- fit
}
write_lines_of_json(answers, "tests/likelihoods/mgcv_answers.json")
saved <- lapply(saved, without_code)
save(saved, file = "tests/likelihoods/saved.RData", compress = "xz")
