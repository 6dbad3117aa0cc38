library(testthat)
library(edfaudit)

test_check("edfaudit")
