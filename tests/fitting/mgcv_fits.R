# Makes mgcv_fits.csv (simulated data) and mgcv_fits.json (mgcv's converged fits to them).
# Run from the repository root: Rscript tests/fitting/mgcv_fits.R
suppressMessages({library(mgcv); library(jsonlite)})
source("benchmarks/agreement_oracle.R")

set.seed(3)
n <- 240
d <- data.frame(x = runif(n), z = runif(n), v = rnorm(n), u = runif(n, 0.5, 2), o = rnorm(n, 0, 0.2),
                f = factor(sample(c("a", "b", "c"), n, TRUE)), g = factor(sample(letters[1:12], n, TRUE)),
                w = runif(n, 0.3, 3), whole = sample(1:3, n, TRUE), some = rbinom(n, 1, 0.85),
                trials = sample(1:12, n, TRUE), first = seq_len(n) %% 60 == 1)
eta <- with(d, 0.6 * sin(2 * pi * x) + 0.25 * cos(2 * pi * z) + 0.1 * (f == "b") + rnorm(12, 0, 0.12)[g])
d$y <- 3 + eta + rnorm(n, 0, 0.6)
d$serial <- eta + as.numeric(arima.sim(list(ar = 0.5), n, sd = 0.5))
d$count <- rpois(n, exp(1.5 + eta))
d$spread <- rnbinom(n, size = 2, mu = exp(1.2 + eta))
d$event <- rbinom(n, 1, plogis(2 * eta))
d$hits <- rbinom(n, d$trials, plogis(eta - 0.5))
d$misses <- d$trials - d$hits
d$share <- d$hits / d$trials
d$amount <- rgamma(n, 4, 4 / exp(eta))
d$catch <- rTweedie(exp(eta), 1.4, 1.2)
d$cover <- rbeta(n, 6 * plogis(eta), 6 * plogis(-eta))
d[] <- lapply(d, function(column) if (is.double(column)) signif(column, 5) else column)
write.csv(d, "tests/fitting/mgcv_fits.csv", row.names = FALSE, quote = FALSE)
new <- transform(d[1:4, ], x = c(0.13, 0.5, 0.77, 1.05), z = c(0.9, 0.31, 0.02, 0.6))

cases <- list()
add <- function(formula, family = "gaussian()", methods = "REML", ...) {
  for (method in methods) cases[[length(cases) + 1]] <<- list(formula = formula, family = family, method = method, ...)
}
usual <- function(response, more = "") paste0(response, " ~ s(x) + s(z) + f", more)
likelihoods <- c("REML", "ML")
all <- c(likelihoods, "GCV.Cp")

# Bases and kinds of term
for (bs in c("tp", "ts", "cr", "cs", "cc", "ps", "cp", "bs")) add(sprintf('y ~ s(x, bs="%s") + s(z, bs="%1$s") + v', bs), methods = all)
for (terms in c("s(x, z)", "s(x, z, v, k=30)", "te(x, z)", 'te(x, z, bs=c("ps", "cc"), k=c(6, 5))', "ti(x) + ti(z) + ti(x, z)",
                "s(x, by=f) + f", "s(x, by=u) + s(z)", "s(x, m=3) + s(z, m=1)", 's(x) + s(g, bs="re")',
                's(x) + s(g, bs="re") + s(f, bs="re") + s(g, v, bs="re")', 's(x, bs="ts") + s(z, bs="cc") + s(g, bs="re")',
                "s(x, k=6, fx=TRUE) + s(z)", "s(x, sp=0.02) + s(z)", "s(x, sp=0.02)", "s(x) + s(v)", "s(x) + f * v - 1"))
  add(paste("y ~", terms), methods = all)
add('y ~ s(x, f, bs="fs", k=6, m=1)', methods = all)
for (terms in c("s(x) + s(z) + te(x, z)", "s(x) + x + s(z)", "s(x, by=u) + s(z, by=u)", "s(x, by=u) + u"))
  add(paste("y ~", terms), methods = c("REML", "GCV.Cp"))
add("y ~ s(x) + v + I(2 * v)", methods = "GCV.Cp")
add("count ~ s(x) + x + s(z)", "poisson()", c("REML", "GCV.Cp"))

# Families and links
family <- function(response, name, links, methods = all, ...) {
  for (link in links) add(usual(response), sprintf('%s(link="%s")', name, link), methods, ...)
}
family("y", "gaussian", c("log", "inverse"))
family("count", "poisson", c("log", "sqrt", "identity"))
family("event", "binomial", c("logit", "probit", "cloglog", "cauchit"))
family("cbind(hits, misses)", "binomial", c("logit", "log"))
family("amount", "Gamma", c("log", "inverse", "identity"))
family("y", "inverse.gaussian", c("log", "1/mu^2", "inverse"))
family("spread", "quasipoisson", "log")
family("cbind(hits, misses)", "quasibinomial", "logit")
family("spread", "nb", c("log", "sqrt"), likelihoods)
family("catch", "tw", "log", likelihoods)
family("cover", "betar", c("logit", "probit", "cloglog"), likelihoods)
for (variance in c("constant", "mu", "mu^2", "mu^3")) add(usual("y"), sprintf('quasi(link="log", variance="%s")', variance), all)
add(usual("cover"), 'quasi(link="logit", variance="mu(1-mu)")', all)
add("count ~ s(x, sp=0.1) + s(z, sp=1)", 'quasi(link="log", variance="mu^2")', "GCV.Cp")  # zeros in the response
add(usual("spread"), "negbin(2)", all)
add(usual("spread"), "nb(theta=2)")
add(usual("catch"), "Tweedie(1.4, link=power(0))", all)
add(usual("catch"), "tw(theta=1.4)")

# Options
responses <- c("gaussian()" = "y", "poisson()" = "count", 'Gamma(link="log")' = "amount", "quasipoisson()" = "spread",
               "nb()" = "spread", "tw()" = "catch", "betar()" = "cover")
for (name in names(responses)) {
  methods <- if (name %in% c("nb()", "tw()", "betar()")) "REML" else c("REML", "GCV.Cp")
  add(usual(responses[[name]]), name, methods, weights = "w")
  add(usual(responses[[name]]), name, weights = "some")
  add(usual(responses[[name]], " + offset(o)"), name)
  add(usual(responses[[name]]), name, methods, gamma = 1.4)
  add(usual(responses[[name]], " + s(v)"), name, methods, select = TRUE)
}
add(usual("y"), methods = "ML", gamma = 1.4)
add(usual("y"), methods = all, scale = 0.5)
add(usual("amount"), 'Gamma(link="log")', all, scale = 0.3)
add(usual("spread"), "poisson()", all, scale = -1)
add(usual("spread"), "poisson()", all, scale = 2)
add(usual("share"), "binomial()", all, weights = "trials")
add(usual("event"), "binomial()", all, weights = "whole")
add(usual("cbind(hits, misses)"), "binomial()", all, weights = "whole")

# bam
for (name in names(responses)) add(usual(responses[[name]]), name, "fREML", engine = "bam")
add(usual("event"), "binomial()", "fREML", engine = "bam")
add(usual("y"), methods = "fREML", engine = "bam", weights = "w")
add(usual("serial"), methods = c("fREML", "GCV.Cp"), engine = "bam", rho = 0.5)
add(usual("serial"), methods = "fREML", engine = "bam", rho = 0.5, ar_start = "first")
add(usual("serial"), methods = "fREML", engine = "bam", rho = 0.5, weights = "w")

answer <- function(case) {
  fit <- converged_fit(case, d, mgcv.tol = 1e-12)
  tables <- summary(fit)
  predicted <- predict(fit, new, se.fit = TRUE)
  c(list(case = case), smooth_answers(fit), list(
    scale = fit$sig2, log_likelihood = as.numeric(logLik(fit)), theta = if (inherits(fit$family, "extended.family")) fit$family$getTheta(TRUE) else NA,
    names = I(rownames(tables$p.table)), estimates = I(tables$p.table[, 1]), errors = I(tables$p.table[, 2]),
    predicted = as.numeric(predicted$fit), predicted_errors = as.numeric(predicted$se.fit)))
}
write_lines_of_json(lapply(cases, answer), "tests/fitting/mgcv_fits.json")
