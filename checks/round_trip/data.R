# What a user's workspace holds, both when the models are fitted and when our code is run.
suppressMessages({library(mgcv); library(nlme); library(splines); library(magrittr)})
set.seed(1)
ar <- function(n, phi) as.numeric(arima.sim(list(ar = phi), n))

n <- 240
d <- data.frame(
  x = runif(n), z = runif(n), u = rnorm(n), t = 1:n, month = 1:12, day = rep(1:20, 12),
  site = gl(12, 20, labels = letters[1:12]), plot = gl(2, 10, n), arm = sample(c("low", "High", "mid"), n, TRUE),
  id = rep(1:12, each = 20), area = runif(n, 1, 3), w = runif(n, .5, 2), size = exp(rnorm(n)),
  lon = runif(n, -20, 20), lat = runif(n, 10, 50), trials = sample(5:12, n, TRUE),
  date = as.Date("2020-01-01") + 0:(n - 1))
d <- within(d, {
  f <- sin(9 * x)
  y <- f + z^2 + rnorm(n, 0, .3)
  spoilt <- replace(y, c(150, 230), 25)
  gappy <- replace(z, c(1, 21, 77, 200), NA)
  grouped <- y + rnorm(12)[site] + .4 * rnorm(12)[site] * u + .4 * rnorm(24)[interaction(site, plot)]
  season <- 2 * sin(2 * pi * month / 12) + f + .4 * ar(n, .5)
  panel <- sin(day / 3) + rnorm(12)[site] + .3 * c(replicate(12, ar(20, .6)))
  fan <- f + rnorm(n) * (.1 + x)
  heavy <- f + .3 * rt(n, 4)
  count <- rpois(n, area * exp(1 + f))
  wide <- rnbinom(n, mu = 20 * exp(f), size = 5)
  zeros <- count * rbinom(n, 1, .7)
  positive <- rgamma(n, 6, 6 / exp(f))
  catch <- rTweedie(exp(f), 1.5, .6)
  yes <- rbinom(n, 1, plogis(2 * f))
  answer <- c("no", "yes")[yes + 1]
  hits <- rbinom(n, trials, plogis(f))
  share <- rbeta(n, 12 * plogis(f), 12 * plogis(-f))
  grade <- findInterval(2 * f + rlogis(n), c(-1, .5, 2)) + 1
  time <- rexp(n, exp(f))
  event <- rbinom(n, 1, .8)
  first <- day == 1
  treatment <- factor(arm, c("low", "mid", "High"))
  dose <- ordered(treatment)
  drift <- sin(t / 70) + .3 * ar(n, .75)
})
shuffled <- d[sample(n), ]
train <- sort(sample(n, 180))
outside <- d$w

lags <- list(L = matrix(0:5, n, 6, byrow = TRUE), X = matrix(runif(6 * n), n))
lags$half <- rep(0:1, each = n / 2)
lags$y <- c(sin(6 * lags$X) %*% exp(-(0:5) / 2)) + rnorm(n, 0, .3)

cells <- expand.grid(a = 1:5, b = 1:7)
neighbours <- setNames(lapply(1:35, function(i) which(abs(cells$a - cells$a[i]) + abs(cells$b - cells$b[i]) == 1)), 1:35)
areas <- data.frame(cell = factor(rep(1:35, 4)), y = with(cells, sin(1.3 * a) * cos(1.1 * b)) + rnorm(140, 0, .3))

# A table as a spreadsheet heads it.
sheet <- setNames(d[c("y", "x", "month", "id", "arm", "w")], c("Yield (t/ha)", "Rain", "Month no", "Farm", "Soil type", "Area"))

# Pens with a high load differ in more than that.
d <- within(d, {
  load <- replace(exp(rnorm(24)[interaction(site, plot)] + u / 2), c(3, 90), NA)
  pen <- paste(site, plot)
  confounded <- y + log(load) - 3 * ave(log(load), pen, FUN = function(x) mean(x, na.rm = TRUE)) + rnorm(24)[factor(pen)]
})
