# Makes old_factor_smooth.rds. Run it here, with R 4.0 and mgcv 1.8-33, whose "fs" is not that of later ones.
d <- read.csv("table.csv", stringsAsFactors = TRUE)
fit <- mgcv::gam(y ~ s(x, k = 6) + s(hour, site, bs = "fs", k = 4), data = d, method = "REML")
fit$family <- structure(fit$family[c("family", "link")], class = "family")
saveRDS(fit, "old_factor_smooth.rds", compress = "xz")
