# Makes simulated.csv, answers.json (fits by gamm, gamm4 and bam at two k) and models.rds (saved fits).
# Run from the repository root: Rscript tests/mixed/make.R [CACHE], where CACHE is a folder that keeps each fit.
suppressMessages({library(mgcv); library(nlme); library(gamm4); library(jsonlite)})
cache <- commandArgs(TRUE)[1]

set.seed(7)
n <- 180
d <- data.frame(x = runif(n), z = runif(n), u = rnorm(n), w = runif(n, 0.5, 2), t = 1:15,
                g = factor(rep(letters[1:12], each = 15)), h = factor(rep(1:3, each = 5)),
                f = factor(sample(c("p", "q", "r"), n, TRUE)), item = factor(sample(10, n, TRUE)),
                east = runif(n, 0, 10), north = runif(n, 0, 10), trials = sample(3:12, n, TRUE))
d$day <- ave(sample(1:3, n, TRUE), d$g, FUN = cumsum)
d$time <- ave(rexp(n) + 0.05, d$g, FUN = cumsum)
d$first <- d$t == 1
process <- function(...) as.numeric(arima.sim(list(...), n))
curve <- sin(7 * d$x) + 0.5 * cos(4 * d$z)
groups <- with(d, rnorm(12, 0, 0.6)[g] + rnorm(12, 0, 0.3)[g] * u + rnorm(36, 0, 0.3)[g:h] + rnorm(10, 0, 0.3)[item])
d$y <- curve + groups + 0.4 * process(ar = 0.5)
d$serial <- curve + 0.4 * process(ar = c(0.9, -0.3), ma = 0.3)
d$field <- curve + 0.6 * drop(rnorm(n) %*% chol(exp(-as.matrix(dist(d[c("east", "north")])) / 1.5))) + rnorm(n, 0, 0.3)
d$fan <- 3 + curve + rnorm(n) * (3 + curve) * 0.1 * as.integer(d$f) * d$w
eta <- 0.7 * (curve + groups) + 0.25 * process(ar = 0.6)
d$count <- rpois(n, d$w * exp(1.2 + eta))
d$hits <- rbinom(n, d$trials, plogis(eta))
d$event <- rbinom(n, 1, plogis(2 * eta))
d$amount <- rgamma(n, 6, 6 / exp(eta))
d[] <- lapply(d, function(column) if (is.double(column)) signif(column, 4) else column)
write.csv(d, "tests/mixed/simulated.csv", row.names = FALSE, quote = FALSE)
# With a variance function, gamm misreports edf unless the rows are in the order of the groups' levels.
chicks <- transform(as.data.frame(ChickWeight), Chick = factor(Chick, unique(Chick), ordered = FALSE))
tables <- list(simulated = d, "nlme/Ovary" = Ovary, "nlme/Wheat2" = Wheat2, "nlme/BodyWeight" = BodyWeight,
               "datasets/ChickWeight" = chicks, "MASS/epil" = MASS::epil, "lme4/sleepstudy" = lme4::sleepstudy)

cases <- list()
add <- function(name, formula, ..., fitter = "gamm", table = "simulated", k = c(5, 12))
  cases[[name]] <<- list(fitter = fitter, table = table, formula = formula, k = k, options = list(...))
two <- function(response) paste(response, "~ s(x, k = K) + s(z, k = 6, bs = 'cr')")

add("intercepts", two("y"), random = "list(g = ~1)")
add("nested", two("y"), random = "list(g = ~1, h = ~1)", method = "REML")
add("slopes", two("y"), random = "list(g = ~u + w)")
add("pdSymm", two("y"), random = "list(g = pdSymm(~u))", weights = "w")
add("pdNatural", two("y"), random = "list(g = pdNatural(~u + w))")
add("pdDiag", two("y"), random = "list(g = pdDiag(~u))", correlation = "corARMA(p = 1)")
add("pdIdent", two("y"), random = "list(g = pdIdent(~h - 1))")
add("pdCompSymm", two("y"), random = "list(g = pdCompSymm(~h - 1))")
add("pdBlocked", paste(two("y"), "+ u + h"), random = "list(g = pdBlocked(list(pdSymm(~u), pdIdent(~h - 1))))")
add("AR1", two("serial"), correlation = "corAR1()")
add("AR1 held", two("serial"), correlation = "corAR1(0.4, form = ~1 | g, fixed = TRUE)")
add("AR1 gaps", two("y"), correlation = "corAR1(form = ~day | g)", random = "list(g = ~1)", method = "REML")
add("CAR1", two("serial"), correlation = "corCAR1(form = ~time | g)")
add("AR2", two("serial"), correlation = "corARMA(form = ~day | g, p = 2)")
add("ARMA", two("serial"), correlation = "corARMA(form = ~t | g, p = 2, q = 1)")
add("MA2", two("serial"), correlation = "corARMA(form = ~1 | g, q = 2)")
add("CompSymm", two("y"), correlation = "corCompSymm(form = ~1 | g)")
add("Exp", two("field"), correlation = "corExp(form = ~east + north, nugget = TRUE)")
add("Exp in time", two("serial"), correlation = "corExp(form = ~log(time) | g)")
add("Gaus", two("field"), correlation = "corGaus(1, form = ~east + north | h, nugget = TRUE)")
add("Spher", two("field"), correlation = "corSpher(c(3, 0.2), form = ~east + north | h, nugget = TRUE)")
add("Ratio", two("field"), correlation = "corRatio(form = ~east + north | h)")
add("Lin", two("serial"), correlation = "corLin(2, form = ~time | g, fixed = TRUE)")
add("varIdent", two("fan"), weights = "varIdent(form = ~1 | f)", random = "list(g = ~1)")
add("varIdent held", two("fan"), weights = "varIdent(form = ~1 | f, fixed = c(r = 2))")
add("varPower", two("fan"), weights = "varPower()")
add("varPower strata", two("fan"), weights = "varPower(form = ~w | f, fixed = c(q = 1))")
add("varExp", two("fan"), weights = "varExp(form = ~w)", correlation = "corAR1(form = ~t | g)")
add("varConstPower", two("fan"), weights = "varConstPower(form = ~w, fixed = list(const = 0.5))")
add("varFixed", two("fan"), weights = "varFixed(~w)")
add("tensor", "y ~ te(x, z, k = K)", random = "list(g = ~1)", k = c(3, 5))
add("by", "y ~ f + s(x, by = f, k = K)", random = "list(g = ~1)", k = c(5, 8))
add("fs", "y ~ s(x, k = K) + s(t, g, bs = 'fs', k = 4)", random = "list(h = ~1)")
add("offset", paste(two("y"), "+ offset(w)"), random = "list(g = ~1)", method = "REML")
add("poisson", paste(two("count"), "+ offset(log(w))"), family = "poisson", random = "list(g = ~u)")
add("quasipoisson", two("count"), family = "quasipoisson", correlation = "corAR1(form = ~t | g)")
add("negbin", two("count"), family = "negbin(3)", random = "list(g = ~1)")
add("binomial", two("cbind(hits, trials - hits)"), family = "binomial", random = "list(g = ~1)", correlation = "corAR1()")
add("binary", two("event"), family = "binomial", random = "list(g = ~1)")
add("Gamma", two("amount"), family = "Gamma(link = log)", correlation = "corCAR1(form = ~time | g)", weights = "w")
add("crossed", two("y"), fitter = "gamm4", random = "~(u | g) + (1 | item)")
add("lme4 nested", two("y"), fitter = "gamm4", random = "~(1 | g/h) + (u || item)", method = "ML")
add("Laplace poisson", two("count"), fitter = "gamm4", family = "poisson", random = "~(1 | g) + (1 | item)")
add("Laplace binary", two("event"), fitter = "gamm4", family = "binomial", random = "~(1 | g:h)")
add("bam poisson", two("count"), fitter = "bam", family = "poisson", rho = 0.4, ar_start = "first")
add("bam Gamma", two("amount"), fitter = "bam", family = "Gamma(link = log)", rho = 0.4)
add("bam nb", two("count"), fitter = "bam", family = "nb", rho = 0.4)
add("bam tw", two("amount"), fitter = "bam", family = "tw", rho = 0.4)
add("Ovary", "follicles ~ s(Time, k = K)", table = "nlme/Ovary", random = "list(Mare = ~1)", correlation = "corARMA(p = 1, q = 1)")
add("Wheat2", "yield ~ s(latitude, k = K)", table = "nlme/Wheat2", correlation = "corExp(form = ~latitude + longitude, nugget = TRUE)", k = c(4, 8))
add("BodyWeight", "weight ~ s(Time, k = K)", table = "nlme/BodyWeight", random = "list(Rat = ~Time)", correlation = "corCAR1(form = ~Time)", k = c(4, 9))
add("ChickWeight", "weight ~ s(Time, k = K)", table = "datasets/ChickWeight", weights = "varPower()", correlation = "corAR1(form = ~1 | Chick)", k = c(4, 9))
add("epil", "y ~ s(base, k = K) + s(age, k = 5)", table = "MASS/epil", family = "poisson", random = "list(subject = ~1)")
add("sleepstudy", "Reaction ~ s(Days, k = K)", fitter = "gamm4", table = "lme4/sleepstudy", random = "~(Days | Subject)", k = c(4, 9))

fit <- function(case, k) {
  given <- case$options
  code <- intersect(names(given), c("family", "random", "correlation", "weights", "ar_start"))
  given[code] <- lapply(given[code], str2lang)
  names(given)[names(given) == "ar_start"] <- "AR.start"
  if (case$fitter == "gamm4") given <- modifyList(given, list(method = NULL, REML = !identical(given$method, "ML")))
  own <- switch(case$fitter, gamm = list(verbosePQL = FALSE), bam = list(discrete = TRUE))
  formula <- as.formula(sub("K", k, case$formula), env = globalenv())
  table <<- as.data.frame(tables[[case$table]])
  do.call(case$fitter, c(list(formula, data = quote(table)), given, own), envir = globalenv())
}
cached <- function(name, k) {
  file <- file.path(cache, paste0(name, " ", k, ".rds"))
  if (!is.na(cache) && file.exists(file)) return(readRDS(file))
  model <- fit(cases[[name]], k)
  if (!is.na(cache)) saveRDS(model, file)
  model
}
answer <- function(model, k) {
  gam <- if (inherits(model, "gam")) model else model$gam
  mixed <- if (is.null(model$lme)) model$mer else model$lme
  structures <- model$lme$modelStruct
  predicted <- predict(gam, table[1:3, ], se.fit = TRUE)
  list(k = k, edf = I(sapply(gam$smooth, function(s) sum(gam$edf[s$first.para:s$last.para]))), scale = gam$sig2,
       predicted = c(unname(predicted$fit)), errors = c(unname(predicted$se.fit)),
       log_likelihood = if (!is.null(mixed)) c(logLik(mixed)),
       correlation = if (!is.null(structures$corStruct)) I(unname(coef(structures$corStruct, unconstrained = FALSE))))
}
# What an audit does not read is left out, to keep the file small.
slim <- function(model) {
  model$gam[c("Vp", "Ve", "R", "residuals", "fitted.values", "weights", "pred.formula")] <- NULL
  model$gam$model[grep("^X", names(model$gam$model))] <- NULL
  environment(attr(model$gam$model, "terms")) <- globalenv()
  if (!is.null(model$lme$modelStruct$corStruct)) attributes(model$lme$modelStruct$corStruct)[c("covariate", "factor")] <- NULL
  if (!is.null(model$lme)) model$lme <- model$lme["modelStruct"]
  if (!is.null(model$mer)) {
    frame <- structure(list(), formula = as.formula(deparse1(formula(model$mer)), env = globalenv()))
    model$mer <- structure(list(), frame = frame, cnms = model$mer@cnms, theta = model$mer@theta,
                           devcomp = model$mer@devcomp)
  }
  model
}

saved <- list()
for (name in names(cases)) {
  table <- as.data.frame(tables[[cases[[name]]$table]])
  models <- lapply(cases[[name]]$k, cached, name = name)
  cases[[name]]$fits <- Map(answer, models, cases[[name]]$k)
  cases[[name]]$k <- NULL
  if (cases[[name]]$table == "simulated" && cases[[name]]$fitter != "bam") saved[[name]] <- slim(models[[1]])
}
writeLines(c("{", paste0('"', names(cases), '":', sapply(cases, toJSON, auto_unbox = TRUE, digits = I(7), null = "null"),
                         collapse = ",\n"), "}"), "tests/mixed/answers.json")
saveRDS(saved, "tests/mixed/models.rds", compress = "xz")
