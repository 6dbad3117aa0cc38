# Makes the files in this folder from simulated data. Run it here: Rscript make.R
# It was run with R 4.3.3, mgcv 1.9-1, gamm4 and jsonlite.
# answers.json holds what R itself says of each model and expression.
suppressMessages({library(mgcv); library(jsonlite)})
set.seed(1)
n <- 150
d <- data.frame(x = runif(n), z = runif(n), w = runif(n, 0.5, 2), hour = runif(n, 1, 23), t = 1:n,
                g = sample(c("a", "b", "c"), n, TRUE), site = sample(sprintf("s%d", 1:6), n, TRUE),
                dose = sample(c(2, 10, 1), n, TRUE), start = rep(c(TRUE, rep(FALSE, 49)), 3))
f <- sin(7 * d$x) + cos(5 * d$z) + sin(d$hour * pi / 12) / 2 + (d$g == "b") + rnorm(6)[factor(d$site)] / 3
d$y <- f + rnorm(n, sd = 0.3)
d$count <- rnbinom(n, mu = exp(1 + f / 2), size = 5)
d$amount <- rTweedie(exp(f / 2), p = 1.4, phi = 0.5)
d$hits <- rbinom(n, 10, plogis(f))
d$answer <- ifelse(runif(n) < plogis(2 * f), "yes", "no")
d$gappy <- replace(d$z, c(3, 40, 41), NA)
d[] <- lapply(d, function(column) if (is.double(column)) round(column, 4) else column)
write.csv(d, "table.csv", row.names = FALSE)
text <- d
d[c("g", "site", "answer")] <- lapply(d[c("g", "site", "answer")], factor)
day <- list(hour = c(0, 24))
uneven <- list(x = c(0, 0.1, 0.3, 0.4, 0.7, 1))
size <- 6
inflation <- 1.5

refittable <- list(
  cc_ends = gam(y ~ s(hour, bs = "cc", k = size) + s(x, bs = "cr", k = 6), data = d, knots = day),
  cr_knots = gam(y ~ s(x, bs = "cr", k = 6), data = d, knots = uneven),
  tp_knots = gam(y ~ s(x, k = 5), data = d, knots = uneven),
  ps_ends = gam(y ~ s(hour, bs = "ps", k = 6) + s(x, bs = "ps", m = c(1, 1)), data = d, knots = day),
  ps_knots = gam(y ~ s(x, bs = "ps", k = 6), data = d, knots = list(x = (-3:6) / 3)),
  cp_ends = gam(y ~ s(hour, bs = "cp", k = 6) + s(x, bs = "bs", k = 7), data = d, knots = day),
  bs_ends = gam(y ~ s(hour, bs = "bs", k = 6, m = c(3, 1)), data = d, knots = day),
  fs_cyclic = gam(y ~ s(x, k = 6) + s(hour, g, bs = "fs", k = 5, xt = list(bs = "cc")), data = d,
                  knots = day, method = "REML"),
  tensor = gam(y ~ te(x, z, hour, d = c(2, 1), k = c(6, 4), bs = c("tp", "cc")), data = d, knots = day),
  no_null_space = gam(y ~ x + s(x, m = c(2, 0), k = 8), data = d),
  held_sp = gam(y ~ s(x, k = 6) + s(z, k = 6), data = d, sp = c(-1, 0.05), gamma = 1.4),
  known_scale = gam(y ~ s(x, k = 6), data = d, scale = 0.5, weights = w),
  free_scale = gam(count ~ s(x, k = 6), data = d, family = poisson, scale = -1, offset = log(w)),
  negbin = gam(count ~ s(x, k = 6), data = d, family = negbin(3)),
  nb_fixed = gam(count ~ s(x, k = 6), data = d, family = nb(2.5, link = "sqrt")),
  tweedie = gam(amount ~ s(x, k = 6), data = d, family = Tweedie(1.3)),
  tw_fixed = gam(amount ~ s(x, k = 6), data = d, family = tw(1.3)),
  quasi = gam(count ~ s(x, k = 6), data = d, family = quasi(link = "log", variance = "mu")),
  factor_response = gam(answer ~ s(x, k = 6), data = d, family = binomial("probit"), method = "ML"),
  logical_response = gam(y > 0 ~ s(x, k = 6), data = d, family = binomial),
  terms = gam(y ~ site * I(z > 0.5) + poly(w, 2) + scale(t) + ordered(dose) + s(x, k = 6), data = text),
  ordered_by = gam(y ~ s(x, k = 6) + s(x, by = ordered(g), k = 5) + g - 1, data = d, select = TRUE,
                   method = "REML"),
  contrasts = gam(y ~ C(g, "contr.sum") + C(site, "contr.helmert") + C(factor(dose), contr.treatment(3, 2)) + s(x, k = 6),
                  data = d),
  gaps = gam(y ~ s(gappy, k = 6) + g, data = d, subset = x > 0.2, weights = w),
  series = bam(y ~ s(x, k = 6), data = d, rho = 0.4, AR.start = start),
  by_do_call = do.call(gam, list(y ~ s(x, k = 6), data = d, family = gaussian(), weights = d$w)),
  gamm = gamm(y ~ s(x, k = 6) + s(z, k = 6), data = d, weights = w),
  gamm_quasi_likelihood = gamm(count ~ s(x, k = 6), data = d, family = poisson, verbosePQL = FALSE),
  gamm4 = gamm4::gamm4(y ~ s(x, k = 6) + s(z, k = 6), data = d)
)
matrices <- list(y = d$y, X = cbind(d$x, d$z), L = cbind(d$w, 1))
blocked <- list(
  adaptive = gam(y ~ s(x, bs = "ad", k = 12, m = 2), data = d),
  adaptive_surface = gam(y ~ s(x, z, bs = "ad", k = 7, m = 3), data = d),
  duchon = gam(y ~ s(x, z, bs = "ds", k = 8), data = d),
  t2 = gam(y ~ t2(x, z, k = 3), data = d),
  linked = gam(y ~ s(x, by = g, id = 1, k = 5), data = d),
  partly_fixed = gam(y ~ te(x, z, k = 3, fx = c(TRUE, FALSE)), data = d),
  parametric_penalty = gam(y ~ g + s(x, k = 6), data = d, paraPen = list(g = list(diag(2)))),
  matrix = gam(y ~ s(X, by = L, k = 6), data = matrices),
  heavy_tails = gam(y ~ s(x, k = 6), data = d, family = scat),
  other_method = gam(y ~ s(x, k = 6), data = d, method = "GACV.Cp"),
  gamma_gone = gam(y ~ s(x, k = 6), data = d, gamma = inflation),
  gamm_random = gamm(y ~ s(x, k = 6), data = d, random = list(site = ~1)),
  gamm_series = gamm(y ~ s(x, k = 6), data = d, correlation = corARMA(form = ~ t | site, p = 2)),
  gamm_variance = gamm(y ~ s(x, k = 6), data = d, weights = varIdent(form = ~ 1 | g)),
  gamm4_random = gamm4::gamm4(y ~ s(x, k = 6), data = d, random = ~ (1 | site)),
  gamm_alone = refittable$gamm$gam
)
stripped <- refittable$gaps
stripped$model <- NULL
save(refittable, blocked, file = "models.RData", compress = "xz")
saveRDS(refittable$gaps, "gaps.rds", compress = "xz")
saveRDS(stripped, "stripped.rds", compress = "xz")

shelf <- new.env()
shelf$itself <- shelf
shelf$fit <- refittable$negbin
broken <- refittable$negbin
broken$edf <- NULL
saveRDS(list(list(shelf), broken = broken, plain = gam(y ~ x, data = d)), "mixed.rds", compress = "xz")
saveRDS(gam(y ~ s(x, k = 4), data = d, fit = FALSE), "unfitted.rds", compress = "xz")

values <- list(real = c(1.5, NA, -Inf, 1e-300), whole = c(2L, NA), truth = c(TRUE, NA), sequence = 3:7,
               words = c("a b", NA, "caf\u00e9", iconv("na\u00efve", "UTF-8", "latin1"), "q\"\\\n", ""),
               deferred = as.character(c(1L, 20L)), sorted = sort(c(3, 1, 2)), matrix = matrix(1:6 + 0, 2),
               skipped = list(1i, as.raw(255), compiler::cmpfun(function(x) x + 1), sum, new("externalptr")),
               formula = y ~ s(x, k = 5) + `a b` - 1, last = "end")
for (version in 2:3) {
  writeBin(serialize(values, NULL, version = version), sprintf("values_xdr%d.rds", version))
  writeBin(serialize(values, NULL, xdr = FALSE, version = version), sprintf("values_native%d.rds", version))
  saveRDS(values, sprintf("values_ascii%d.rds", version), ascii = TRUE,
          version = version, compress = FALSE)
}

describe <- function(model) {
  if (!inherits(model, "gam")) model <- model$gam
  list(edf = I(summary(model)$edf), aic = if (!is.null(model$aic)) AIC(model),
       coefficients = as.list(coef(model)[seq_len(model$nsdf)]))
}
expressions <- c(
  "log(x+1)", "log(w,2)", "log1p(x)*log10(w)", "sqrt(abs(y))", "exp(-x^2)", "-2^x", "2^-x", "x-z-w", "x/z/w",
  "sin(2*pi*hour/24)+cos(x)", "t%%7", "t%/%7", "scale(gappy)", "scale(x,center=FALSE)", "poly(x,3)",
  "poly(x,2,raw=TRUE)", "cbind(hits,10-hits)", "I(x>0.5)", "I(g=='a'|gappy>.5)", "I(g!='a'&gappy>.5)",
  "I(!start)", "as.numeric(factor(dose))", "as.integer(hour)", "as.numeric(g%in%c('a','c'))", "factor(dose)",
  "as.factor(g)", "ordered(dose,levels=c(10,2,1))", "factor(g,labels=c('p','q','r'))", "interaction(g,dose)",
  "relevel(factor(g),ref='b')", "ifelse(gappy>0.5,x,0)", "pmin(x,z)", "I((x-mean(x))/sd(x))", "round(hour,1)",
  "I(x*100000+0.0001+1e-5*z+123456)", "log(y)"
)
evaluated <- function(code) {
  value <- suppressWarnings(eval(str2lang(code), text))
  if (is.logical(value)) value <- factor(unclass(value))
  list(name = deparse1(str2lang(code)), levels = if (is.factor(value)) I(levels(value)),
       values = head(matrix(as.numeric(value), n), 8))
}
formulas <- c(
  "y ~ s(x) + s(z, m = 1) + s(w, m = 3) + s(hour, k = 2) + s(t, k = 7.6)", "y ~ s(x, z) + s(w, bs = 'ts', k = -1)",
  "y ~ s(x, z, w)", "y ~ s(x, bs = 'cc', k = 2) + s(z, bs = 'cr', k = 2) + s(w, bs = 'cp') + s(t, bs = 'bs')",
  "y ~ ti(x, z) + s(z) + te(w, t, k = 2)", "y ~ te(x, z, w, d = c(2, 1))", "y ~ te(x, g, bs = c('tp', 're'))",
  "y ~ s(g, x, bs = 'fs', m = 1) + s(site, g, bs = 're')", "y ~ s(x, by = g) + s(z, by = ordered(dose)) + s(t, by = w)",
  "y ~ s(log(x+1)) + s(I(z^2/3), by = as.numeric(g == 'a'))", "y ~ g:x + s(z) + x*w", "y ~ (g + w + t)^2 - w:t + s(x)",
  "y ~ 0 + g/w + s(x) + s(x)", "y ~ s(x) + w %in% g + (t + z):(g + site) - 1 + 1", "y ~ -1 + s(x) + g*w*t"
)
laid_out <- function(formula) {
  set_up <- suppressWarnings(gam(as.formula(formula), data = d, fit = FALSE))
  k <- function(s) if (is.null(s$margin)) (if (is.null(s$base)) s else s$base)$bs.dim else sapply(s$margin, k)
  list(labels = I(sapply(set_up$smooth, `[[`, "label")), k = lapply(set_up$smooth, function(s) I(k(s))),
       parametric = I(attr(set_up$pterms, "term.labels")), intercept = set_up$intercept)
}
write_json(list(refittable = lapply(refittable, describe), blocked = lapply(blocked, describe),
                expressions = sapply(expressions, evaluated, simplify = FALSE),
                formulas = sapply(formulas, laid_out, simplify = FALSE)),
           "answers.json", auto_unbox = TRUE, digits = I(12), null = "null", na = "null")
