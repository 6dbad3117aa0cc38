# Makes unrefitted.RData and unrefitted.csv, which has mgcv's k-index of each smooth. Run it here.
# It was run with mgcv 1.9, scam and qgam.
suppressMessages(library(mgcv))
set.seed(1)
d <- data.frame(x = runif(160), z = runif(160), g = gl(2, 1, 160))
d <- within(d, {y <- sin(40 * x) / 2 + z + rnorm(160, 0, .2); count <- rpois(160, exp(1.5 + y)); yes <- y > .5})
fits <- list(
  penalised = gam(count ~ s(x, k = 5) + s(z, k = 5) + g, paraPen = list(g = list(diag(1))), family = nb, data = d),
  binary = gam(yes ~ s(x, k = 5) + s(z, k = 5), family = binomial, data = d, min.sp = c(.01, .01)),
  surface = gam(y ~ s(x, z, k = 8), data = d, method = "GACV.Cp"),
  gamm_alone = gamm(y ~ s(x, k = 5), data = d, random = list(g = ~1))$gam,
  scam = scam::scam(count ~ s(x, k = 5) + s(z, bs = "mpi", k = 5), family = poisson, data = d))
index <- function(fit) k.check(structure(fit, class = c("gam", "glm", "lm")), n.rep = 1)[, "k-index"]
write.csv(stack(lapply(fits, function(fit) unname(index(fit)))), "unrefitted.csv", row.names = FALSE)
invisible(capture.output(fits$qgam <- qgam::qgam(y ~ s(x, k = 5), data = d, qu = .8)))
fits$qgam$calibr <- NULL
for (name in c("binary", "surface", "gamm_alone", "scam", "qgam")) {
  fits[[name]]$family <- structure(fits[[name]]$family[c("family", "link")], class = class(fits[[name]]$family))
}
save(list = names(fits), envir = list2env(fits), file = "unrefitted.RData", compress = "xz")
