test_that("a fit made in a function is audited, drawn, reported and repaired", {
  needs_python()
  fit <- (function(table, size) gam(y ~ s(x, k = size), data = table, method = "REML"))(wiggly(), 5)
  expect_no_warning(result <- audit(fit))
  expect_output(print(result), "k is too small for s(x)", fixed = TRUE)
  expect_match(knitr::knit_print(result), "| s(x) | **too small** |", fixed = TRUE)
  terms <- as.data.frame(result)
  expect_equal(terms[c("model", "verdict", "k")], data.frame(model = "fit", verdict = "too_small", k = 5))
  expect_equal(terms$edf, sum(fit$edf[-1]), tolerance = 1e-3)

  better <- repair(result)
  expect_equal(better$y, fit$y)
  expect_equal(better$smooth[[1]]$bs.dim, terms$recommended_k)
  expect_lt(mean((fitted(better) - sin(16 * wiggly()$x))^2), 0.02)

  pdf(NULL)
  dev.control("enable")
  plot(result)
  expect_gt(length(recordPlot()[[1]]), 10)
  dev.off()
  expect_error(plot(result, "s(z)"), "among: s(x)", fixed = TRUE)

  file <- tempfile(fileext = ".md")
  expect_match(readLines(report(result, file)), "too small", all = FALSE)
  unlink(c(file, session_folder(kept_with(result)$folder)), recursive = TRUE)
  expect_match(readLines(report(result, file)), "too small", all = FALSE)
})

test_that("each model of a list has its own data, whose columns can be named", {
  needs_python()
  tables <- list(first = wiggly(1), second = wiggly(2))
  first <- tables$first
  fits <- lapply(tables, function(d) gam(y ~ s(x, k = 5), data = d, method = "REML"))
  expect_warning(result <- audit(fits, time = "day"), "second: .*'day'.*data=")
  expect_equal(as.data.frame(result)$model, "first")
  first$y <- 0
  expect_equal(unname(repair(result, "first")$y), tables$first$y)
  expect_error(repair(result, "second"), "one of: first")
})

test_that("a family's parameters and a gamm's structure reach the audit", {
  needs_python()
  d <- transform(wiggly(), count = rnbinom(200, size = 3, mu = exp(2 + z)))
  fits <- list(
    gam(count ~ s(z), family = nb, data = d, method = "REML"),
    gamm(y ~ s(x, k = 5), random = list(site = ~1), data = d)
  )
  result <- audit(fits)
  expect_equal(vapply(result$models, `[[`, NA, "reproduced"), c(TRUE, TRUE))
  expect_message(expect_identical(repair(result, 1), fits[[1]]), "no change")
  expect_named(repair(result, 2)$lme$groups, c("g", "site"))
})

test_that("a comparison says whether the ranking changes", {
  needs_python()
  d <- transform(wiggly(), y = y + 1.5 * z)
  by_x <- gam(y ~ s(x, k = 3), data = d, method = "REML")
  result <- compare(by_x, by_z = gam(y ~ s(z), data = d, method = "REML"))
  expect_true(result$ranking_changed)
  expect_equal(as.data.frame(result)$name, c("by_x", "by_z"))
})

test_that("bad input is an error with the audit's message", {
  expect_error(audit(lm(dist ~ speed, cars)), "class lm", class = "edf_audit_error")
  expect_error(compare(), "at least two", class = "edf_audit_error")
  needs_python()
  fit <- gam(y ~ s(x), data = wiggly())
  expect_error(audit(fit, max_k = 1), "max_k must be a whole number", class = "edf_audit_error")
})

test_that("without the Python package, the error says how to install it", {
  before <- Sys.getenv("EDF_AUDIT_PYTHON")
  on.exit(Sys.setenv(EDF_AUDIT_PYTHON = before))
  Sys.setenv(EDF_AUDIT_PYTHON = tempfile())
  expect_error(audit(gam(y ~ s(x), data = wiggly())), "-m pip install")
  about <- list(RemoteType = "xgit", RemoteUrl = "git@example.org:a/b.git", RemoteSha = "abc")
  expect_match(install_command(about), "git+ssh://git@example.org/a/b.git@abc", fixed = TRUE)
})
