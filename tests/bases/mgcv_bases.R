# Stores mgcv's columns and penalties for tests/bases. Run from this folder: Rscript mgcv_bases.R
#
# The signs of mgcv's columns are arbitrary, so a penalty S is stored as X S X' on a few rows of X.
suppressMessages({library(mgcv); library(jsonlite)})

# The same table as tests/bases/tables.py.
table <- function(n) {
  i <- seq_len(n)
  u <- function(prime) (i * sqrt(prime)) %% 1
  data.frame(
    y = u(2), x = 3 * u(3)^2, z = 20 * u(5) - 5, w = u(7) - 0.3, skewed = -log(u(11))^3,
    month = 1 + floor(12 * u(13)), row = floor(12 * u(17)), two = 2, flag = floor(2 * u(29)),
    f = factor(letters[1 + floor(3 * u(19))]), g = factor(LETTERS[1 + floor(2 * u(23))]),
    o = ordered(letters[1 + floor(5 * u(31))])
  )
}

# What a saved smooth records of the choices that mgcv leaves to rounding error.
saved <- function(s) {
  if (inherits(s, "tensor.smooth")) return(unlist(lapply(s$margin, saved), recursive = FALSE))
  if (inherits(s, "fs.interaction")) return(list(list(natural = s$P)))
  list(if (inherits(s, "cs.smooth")) list(penalty = s$S[[1]]) else if (!is.null(s$S.scale)) list(scale = s$S.scale))
}

# An "arbitrary" case has such choices, so only its fit is compared.
case <- function(formula, n = 150, knots = NULL, select = FALSE, arbitrary = FALSE) {
  data <- table(n)
  setup <- suppressWarnings(gam(as.formula(formula), data = data, knots = knots, select = select, fit = FALSE))
  beyond <- transform(data[1:2, ], x = c(-1.3, 4.4), z = c(17, -6), month = c(13.2, 0.1))
  smooths <- lapply(setup$smooth, function(s) {
    X <- rbind(setup$X[1:5, s$first.para:s$last.para, drop = FALSE], PredictMat(s, beyond))
    if (arbitrary) return(list(saved = saved(s)))
    list(X = unname(X), XSX = lapply(s$S, function(S) unname(X %*% S %*% t(X))))
  })
  fit <- gam(G = setup, sp = 0.1 * seq_along(setup$S))
  parametric <- seq_len(setup$nsdf)
  list(
    formula = formula, n = n, knots = knots, select = select, smooths = smooths,
    arbitrary = arbitrary, fitted = fitted(fit)[1:8], edf = sum(fit$edf),
    names = I(setup$term.names[parametric]), parametric = unname(setup$X[1:5, parametric, drop = FALSE])
  )
}

cases <- list(
  case("y ~ s(x) + s(z, k=25) + s(skewed, k=15) + s(month, k=12) + s(w, k=3)"),
  case("y ~ s(x, m=1) + s(z, m=3) + s(w, m=c(2,0)) + s(skewed, bs='ts')"),
  case("y ~ s(x, w)"),
  case("y ~ s(x, w, m=3, k=15) + s(month, z, bs='ts', k=12)"),
  case("y ~ s(x, z, w, k=20)"),
  case("y ~ s(x, z, w, m=2, k=12)"),
  case("y ~ s(x, xt=list(max.knots=40, seed=7)) + s(z, w, k=12, xt=list(max.knots=50))"),
  case("y ~ s(x, k=6) + s(z, k=5)", knots = list(x = (0:10)^2 / 40, z = c(-4, 0, 1, 5, 12))),
  case("y ~ s(x, k=30) + s(z, bs='cr', k=40) + s(skewed, bs='cr', k=20) + s(month, bs='cr')", n = 20000),
  case("y ~ s(x, w, k=20)", n = 2500),
  case("y ~ s(month, w, k=20)", n = 600),
  case("y ~ s(x, bs='cr') + s(month, bs='cr', k=12) + s(z, bs='cc') + s(w, bs='cr', k=3) + s(row, bs='cc', k=4)"),
  case("y ~ s(month, bs='cc') + s(x, bs='cc', k=5) + s(z, bs='cr', k=4)",
       knots = list(month = c(0.5, 12.5), x = c(0, 0.5, 1, 2, 3), z = c(-3, 0, 4, 10))),
  case("y ~ s(x, bs='ps') + s(z, bs='ps', m=c(3,1)) + s(w, bs='ps', m=1) + s(month, bs='ps', m=c(2,0))"),
  case("y ~ s(x, bs='ps', m=c(3,NA)) + s(z, bs='bs', m=c(NA,1)) + s(w, bs='ps', m=c(NA,1)) + s(month, bs='ps', k=15)"),
  case("y ~ s(x, bs='cp') + s(z, bs='cp', m=c(1,1)) + s(w, bs='cp', m=3) + s(month, bs='cp', m=c(2,0))"),
  case("y ~ s(x, bs='bs') + s(z, bs='bs', m=c(3,1)) + s(w, bs='bs', m=2) + s(month, bs='bs', m=c(3,2,1))"),
  case("y ~ s(x, bs='ps', k=5) + s(month, bs='cp') + s(z, bs='bs') + s(w, bs='cp', k=5) + s(row, bs='ps')",
       knots = list(x = c(-3, -2, -1, 0, 1, 3, 4, 5, 7), month = c(0, 12), z = c(-6, -4, 14, 16),
                    w = c(-1, -0.2, 0, 0.1, 0.5, 1), row = c(-1, 12))),
  case("y ~ s(f, bs='re') + s(f, g, bs='re') + s(z, g, bs='re') + s(w, bs='re')"),
  case("y ~ te(x, z) + te(w, month, bs=c('tp','cc'), k=c(4,6))"),
  case("y ~ te(x, z, bs=c('ps','bs')) + te(w, month, bs=c('ts','cp'))"),
  case("y ~ te(x, w, bs='ts', k=4)"),
  case("y ~ te(x, w, z, d=c(2,1), k=c(8,4))"),
  case("y ~ te(x, z, w, k=3) + te(month, f, bs=c('cr','re')) + s(row, bs='cr', k=3)"),
  case("y ~ ti(x) + ti(z, bs='tp') + ti(x, z) + ti(w, month, bs=c('tp','cc')) + ti(row, f, bs=c('ps','re'))"),
  case("y ~ ti(x, month, bs=c('ts','cp'))", knots = list(month = c(0, 12))),
  case("y ~ f + s(x, by=f) + s(z, by=w, bs='cr') + s(month, by=o, bs='cr', k=5) + s(skewed, by=two) + s(w, by=flag)"),
  case("y ~ te(x, z, by=g, k=3) + te(month, row, by=w, k=3) + s(f, by=z, bs='re')"),
  case("y ~ s(x, fx=TRUE) + te(z, w, fx=TRUE, k=3) + s(month, bs='cc', fx=TRUE)"),
  case("y ~ s(x) + te(x, z, k=4) + s(month, bs='cc') + s(z, by=w) + s(f, bs='re') + s(row, bs='cr', fx=TRUE)", select = TRUE),
  case("y ~ s(x) + s(x, w, k=12) + s(x, by=z) + s(x, by=g, m=1)"),
  case("y ~ s(x) + te(x, z)"),
  case("y ~ te(x, z) + s(x, bs='cr', k=5) + s(z)"),
  case("y ~ te(x, z, k=4) + te(x, w, k=4)"),
  case("y ~ s(x) + s(x, bs='cr')"),
  case("y ~ s(x, by=w) + te(x, z, by=w)"),
  case("y ~ s(x, by=g) + te(x, z, by=g, k=4)"),
  case("y ~ s(x, bs='cr', k=4, fx=TRUE) + te(x, z, k=4, fx=TRUE)"),
  case("y ~ s(x, f, bs='fs', k=5) + s(z, g, bs='fs', xt='cr', k=4) + s(x, w, g, bs='fs', k=6)", arbitrary = TRUE),
  case("y ~ s(month, f, bs='fs', xt=list(bs='cc'), k=6) + s(x, g, bs='fs', m=1, k=5)", knots = list(month = c(0, 12))),
  case("y ~ s(x, bs='cs', k=7) + s(z, bs='cs') + s(w, bs='cs', k=5) + s(skewed, bs='cs', by=z)", arbitrary = TRUE),
  case("y ~ te(x, z, bs=c('cs','cr')) + ti(w, month, bs='cs', k=4)", arbitrary = TRUE),
  case("y ~ s(month, k=8) + s(row, k=5)", arbitrary = TRUE),
  case("y ~ s(month, row, k=21)", n = 1500, arbitrary = TRUE),
  case("y ~ f * g + o + z:f + s(x)"),
  case("y ~ z + f + g + f:w - 1 + s(x)"),
  case("y ~ f:g + z:o + s(x)"),
  case("y ~ z:f + w:g - 1 + s(x)"),
  case("y ~ f:g:z + g:z + f:o + o + s(x)"),
  case("y ~ s(x) - 1")
)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(8), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "mgcv_bases.json")
