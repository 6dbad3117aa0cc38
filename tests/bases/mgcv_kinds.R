# Stores mgcv's fits of each further kind of smooth, at two k. Run from this folder: Rscript mgcv_kinds.R
#
# mgcv_kinds.json has the answers. mgcv_kinds.rds has the smaller fit of some cases, to be read as a file.
suppressMessages({library(mgcv); library(splines); library(jsonlite)})

# The same tables as tests/bases/tables.py.
simulated <- function(n = 240) {
  u <- function(prime) (seq_len(n) * sqrt(prime)) %% 1
  d <- data.frame(
    x = 3 * u(3)^2, z = 20 * u(5) - 5, w = u(7) - 0.3, month = 1 + floor(12 * u(13)),
    f = factor(letters[1 + floor(3 * u(19))]), g = factor(LETTERS[1 + floor(2 * u(23))]),
    lat = asin(2 * u(37) - 1) * 180 / pi, lon = 360 * u(41) - 180, area = factor(1 + floor(20 * u(43)^2))
  )
  signal <- with(d, sin(3 * x) * (1 + w + as.integer(f) / 3) + cos(z / 2 + x) + sin(7 * w) * as.integer(g) +
                   sin(lat / 30) * cos(lon * pi / 90) + sin(as.integer(area) / 2))
  transform(d, y = signal + sin(seq_len(n)^2))
}
lagged <- function(v, by) c(rep(NA, by), head(v, -by))
tables <- list(
  simulated = simulated(),
  quakes = transform(quakes[1:300, ], cell = factor(100 * floor(long / 3) + floor(-lat / 3))),
  mcycle = MASS::mcycle,
  ChickWeight = transform(as.data.frame(ChickWeight), Diet = factor(Diet)),
  airquality = transform(airquality, Temp1 = lagged(Temp, 1), Temp2 = lagged(Temp, 2),
                         Wind1 = lagged(Wind, 1), Wind2 = lagged(Wind, 2))
)

# The regions whose numbers differ by one of the steps are neighbours. An island has spdep's 0.
map <- function(levels, steps) {
  at <- as.numeric(levels)
  nb <- lapply(at, function(a) c(which(abs(at - a) %in% steps), if (!any(abs(at - a) %in% steps)) 0))
  paste0("list(nb=", deparse1(setNames(nb, levels)), ")")
}
areas <- map(1:20, c(1, 4))
cells <- map(levels(tables$quakes$cell), c(1, 100))

without_columns <- function(s) {
  s$UZ <- s$Xb <- s$X <- s$Sp <- s$pen.smooth$X <- attr(s, "qrc") <- NULL
  if (!is.null(s$margin)) s$margin <- lapply(s$margin, without_columns)
  s
}

files <- list()
case <- function(formula, sizes, table = "simulated", method = "REML", select = FALSE, file = NULL) {
  lapply(seq_along(sizes), function(i) {
    text <- gsub("\\bK\\b", sizes[i], formula)
    fit <- suppressWarnings(gam(as.formula(text, globalenv()), data = tables[[table]], method = method, select = select,
                                control = list(newton = list(conv.tol = 1e-10))))
    if (i == 1 && !is.null(file)) {
      kept <- c("call", "control", "edf", "family", "formula", "full.sp", "linear.predictors", "method", "model",
                "pterms", "scale.estimated", "sig2", "smooth", "sp", "terms", "var.summary", "xlevels")
      small <- structure(fit[intersect(kept, names(fit))], class = class(fit))
      small$call <- call("gam", formula(fit), data = quote(d), method = method, select = select)
      small$family <- structure(fit$family[c("family", "link")], class = "family")
      small$smooth <- lapply(small$smooth, without_columns)
      files[[file]] <<- small
    }
    list(
      formula = text, table = table, method = method, select = select, file = if (i == 1) file,
      edf = I(sapply(fit$smooth, function(s) sum(fit$edf[s$first.para:s$last.para]))),
      sp = I(unname(if (is.null(fit$full.sp)) fit$sp else fit$full.sp)),
      score = unname(fit$gcv.ubre), intercept = unname(coef(fit)[1])
    )
  })
}

cases <- c(
  case("y ~ s(x, w, bs='ds', m=c(1, 0.5), k=K) + s(z, bs='ds')", c(12, 40), file = "ds"),
  case("y ~ s(x, w, bs='ds', k=K, xt=list(max.knots=100)) + s(z, bs='ds', m=c(1, 0))", c(12, 30), select = TRUE),
  case("y ~ te(x, w, z, d=c(2, 1), bs=c('ds', 'gp'), k=c(K, 5), m=list(c(1, 0.5), NA))", c(6, 12)),
  case("depth ~ s(long, lat, bs='ds', m=c(1, 0.5), k=K)", c(20, 60), "quakes"),
  case("y ~ s(x, w, bs='gp', k=K, xt=list(max.knots=100)) + s(z, bs='gp', m=c(-2, 5, 1.5))", c(12, 40), file = "gp"),
  case("y ~ s(x, bs='gp', m=1, k=K) + s(z, bs='gp', m=c(4, 3), k=K) + s(w, bs='gp', m=c(5, 0.2))", c(8, 20)),
  case("depth ~ s(long, lat, bs='gp', m=c(3, 5), k=K)", c(20, 60), "quakes"),
  case("y ~ s(lat, lon, bs='sos', k=K, xt=list(max.knots=100)) + s(x)", c(12, 50), file = "sos"),
  case("y ~ s(lat, lon, bs='sos', m=K, k=30) + s(x)", c(-2, -1, 1, 2, 3, 4)),
  case("y ~ te(lat, lon, x, d=c(2, 1), bs=c('sos', 'cr'), k=c(K, 4))", c(8, 16)),
  case("depth ~ s(lat, long, bs='sos', k=K)", c(20, 60), "quakes"),
  case(paste0("y ~ s(x) + s(area, bs='mrf', k=K, xt=", areas, ")"), c(6, 12, 20), file = "mrf"),
  case(paste0("y ~ te(area, x, bs=c('mrf', 'cr'), k=c(K, 5), xt=", areas, ")"), c(6, 12), file = "mrf_in_time"),
  case(paste0("depth ~ s(cell, bs='mrf', k=K, xt=", cells, ")"), c(10, 25, -1), "quakes"),
  case("y ~ t2(x, z, k=K) + s(w)", c(4, 7), file = "t2"),
  case("y ~ t2(x, w, k=K, bs=c('tp', 'ps'), full=TRUE)", c(4, 6), method = "ML"),
  case("y ~ t2(x, w, z, d=c(2, 1), k=c(K, 4), bs=c('tp', 'cc'), full=TRUE)", c(6, 10)),
  case("y ~ t2(x, w, z, k=K, ord=0:2)", c(3, 4), select = TRUE, file = "t2_selected"),
  case("y ~ s(x) + t2(x, f, k=K, bs=c('cr', 're'), full=TRUE)", c(4, 8)),
  case("y ~ g + t2(z, w, by=g, k=K)", c(3, 4)),
  case("depth ~ t2(long, lat, k=K)", c(5, 8), "quakes"),
  case("y ~ s(x) + s(x, f, bs='sz', k=K) + s(w)", c(5, 10), file = "sz"),
  case("y ~ s(x) + s(f, g, x, bs='sz', k=K, xt=list(bs='cr')) + s(g, w, bs='sz', id=1)", c(4, 6), file = "sz_shared"),
  case("y ~ s(x) + s(x, f, bs='sz', k=K)", c(5, 8), select = TRUE),
  case("weight ~ s(Time, k=K) + s(Time, Diet, bs='sz', k=K)", c(5, 10), "ChickWeight"),
  case("y ~ s(x, bs='ad', k=K) + s(w, bs='ad', k=12, m=2)", c(15, 40), file = "ad"),
  case("y ~ s(x, bs='ad', k=K, m=3, xt=list(bs='cr')) + s(lon, bs='ad', k=12, m=4, xt=list(bs='cc'))", c(10, 20), select = TRUE, file = "ad_selected"),
  case("y ~ s(x, w, bs='ad', k=K, m=c(3, 4))", c(7, 9), file = "ad_surface"),
  case("y ~ s(x, w, bs='ad', k=K, m=1)", c(6, 8)),
  case("accel ~ s(times, bs='ad', k=K)", c(20, 40, 80), "mcycle"),
  case("y ~ s(x, id=1, k=K, bs='cr') + s(w, id=1) + f + s(z, by=f, id='z', k=K)", c(6, 12), file = "id"),
  case("y ~ te(x, w, id=1, k=K) + te(w, x, by=z, id=1) + s(lat, id=2, sp=0.5) + s(lon, id=2)", c(4, 5)),
  case("weight ~ Diet + s(Time, by=Diet, id=1, k=K)", c(5, 10), "ChickWeight"),
  case("y ~ s(x, pc=1, k=K) + te(z, w, pc=list(w=0, z=2), k=4) + s(lat, by=w, pc=0)", c(6, 12), file = "pc"),
  case("y ~ s(x, pc=1, k=K, bs='ts') + ti(x, z, pc=c(1, 2), k=4)", c(6, 12), method = "ML"),
  case("Ozone ~ s(Temp, pc=70, k=K) + s(Wind, pc=10, k=K)", c(6, 12), "airquality"),
  case("y ~ te(x, w, bs=c('tp', 'ps'), np=FALSE, k=K) + ti(z, x, mc=c(TRUE, FALSE), k=4)", c(5, 7), file = "np_mc"),
  case("y ~ te(x, z, w, bs='ts', k=K)", c(3, 4)),
  case("Ozone ~ te(Temp, Wind, bs='ps', np=FALSE, k=K)", c(5, 7), "airquality"),
  case("Ozone ~ s(Wind) + ti(Temp, Wind, mc=c(1, 0), k=K)", c(4, 6), "airquality"),
  case("y ~ s(cbind(x, w), by=cbind(z, month), k=K) + s(cbind(lat, lon), bs='cr', k=K)", c(6, 15), file = "matrices"),
  case("y ~ te(cbind(x, w, x), cbind(z, month, w), k=K)", c(4, 7)),
  case("Ozone ~ s(cbind(Temp, Temp1, Temp2), by=cbind(Wind, Wind1, Wind2), k=K)", c(6, 12), "airquality"),
  case("y ~ ns(x, df=5) + bs(w, df=6, degree=2):g + s(z, k=K)", c(6, 12), file = "splines"),
  case("Ozone ~ ns(Wind, knots=c(7, 12), Boundary.knots=c(4, 18)) + bs(Solar.R) + s(Temp, k=K)", c(6, 12), "airquality")
)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(8), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "mgcv_kinds.json")
saveRDS(files, "mgcv_kinds.rds", compress = "xz")
