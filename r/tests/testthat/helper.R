library(mgcv)

# Eight cycles need far more than k = 5.
wiggly <- function(seed = 1, n = 200) {
  set.seed(seed)
  d <- data.frame(x = runif(n), z = runif(n), day = sample(n), site = gl(10, n / 10))
  transform(d, y = sin(16 * x) + rnorm(n, sd = 0.3))
}

needs_python <- function() skip_if_not(edf_audit_available() || nzchar(Sys.getenv("CI")))
