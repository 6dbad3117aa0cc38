found <- function(fit, caller = parent.frame()) with_its_data(fit, caller, NULL, NULL)

test_that("the call's data are found, on the fitted rows", {
  d <- wiggly()
  d$y[3] <- NA
  model <- found(gam(y ~ s(x), data = d[-c(1, 2), ], subset = z > 0.5, weights = z))
  expect_equal(model$table, subset(d[-(1:3), ], z > 0.5))
  expect_equal(model$fit$call$data, quote(d[-c(1, 2), ]))
})

test_that("another table of the same name is not taken for the fit's", {
  d <- wiggly(2)
  fit <- (function(d) gam(y ~ s(x), data = d))(wiggly(1))
  expect_null(found(fit)$table)
  expect_null(found(fit)$fit$call$data)
  mine <- wiggly(1)
  expect_equal(found(fit)$table, mine)
  expect_equal(found(fit)$fit$call$data, quote(mine))
})

test_that("a call that would now select other rows is not run again", {
  d <- wiggly()
  limit <- 0.5
  fit <- gam(y ~ s(x), data = d, subset = z > limit)
  limit <- 0.7
  expect_null(found(fit)$fit$call$data)
  expect_equal(found(fit)$table, d[d$z > 0.5, ])
})

test_that("a subset whose rows were numbered afresh is found by its values", {
  d <- wiggly()
  afresh <- function(rows) `rownames<-`(rows, NULL)
  fit <- (function(.) gam(y ~ s(x), data = .))(afresh(d[d$z > 0.5, ]))
  expect_equal(found(fit)$table, afresh(d[d$z > 0.5, ]))
  expect_null(found(fit)$fit$call$data)
})

test_that("a gamm, which keeps no call, gets its table", {
  d <- wiggly()
  expect_equal(found(gamm(y ~ s(log(x)), data = d, random = list(site = ~1)))$table, d)
})

test_that("dates, matrices and offsets do not hide a table", {
  d <- transform(wiggly(), date = as.Date("2020-01-01") + day, hits = rbinom(200, 5, 0.5))
  fit <- gam(cbind(hits, 5 - hits) ~ s(x) + date + poly(z, 2) + offset(log(z)), binomial, d)
  expect_equal(found(fit)$fit$call$data, quote(d))
})

test_that("looking for data leaves the random numbers alone", {
  fit <- gam(y ~ s(x0), data = gamSim(1, 100, verbose = FALSE))
  seed <- .Random.seed
  expect_null(found(fit)$table)
  expect_identical(.Random.seed, seed)
})

test_that("the frame that a fit was made in is not saved with it", {
  fit <- (function() {
    unrelated <- numeric(1e6)
    bam(y ~ s(x), data = wiggly(), discrete = TRUE)
  })()
  expect_gt(length(serialize(fit, NULL)), 8e6)
  expect_lt(file.size(save_model(found(fit), "fit", tempfile())$file), 2e5)
})
