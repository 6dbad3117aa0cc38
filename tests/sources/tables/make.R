# Writes the files that test_table_formats.py reads. Run it in this folder; it needs haven, and R with ICU.
# table.xls is the same table, saved as an Excel 97 workbook.
icuSetCollate(locale = "en_US")
d <- data.frame(
  y = c(1.5, -2.25, 3, 0.5),
  n = c(10L, NA, 1200L, 7L),
  season = c("Été", "hiver", "", "Été"),
  dose = factor(c("low", "high", "low", "high"), c("low", "high")),
  day = as.Date(c("1970-01-03", "1970-02-13", NA, "2024-02-29"))
)
write.csv(d, "clean.csv", row.names = FALSE)
haven::write_dta(d, "table.dta")
haven::write_sav(d, "table.sav")
model <- "not a table"
save(d, model, file = "table.RData")
other <- d
save(d, other, file = "two.RData")

d$scaled <- scale(d$y)
d$hours <- as.POSIXct(c(0, 6, 12, 36) * 3600, origin = "1970-01-01", tz = "America/Chicago")
d$wet <- c(TRUE, FALSE, NA, TRUE)
d$lags <- matrix(1:12, 4)
d$nested <- list(1, 2, 3:4, "a")
saveRDS(d, "table.rds")
saveRDS(d[c(4, 2, 3), ], "subset.rds")

labels <- c(
  "<18", "18-64", ">64", "≥65", "65+", "(0,5]", "[5,10)", "-1", "+1", "10", "2", "a b", "a_b", "a-b", "a.b",
  "ab", "Ab", "B", "b", "Été", "ete", "été", "ète", "hiver", "Øst", "ost", "Zürich", "Ærø", "Łódź", "$5", ""
)
writeLines(sort(labels), "levels.txt")
x <- c(seq(5, 295, 10) / 1000, 0.15 + 0:9 / 10, seq(-25, 45, 10) / 10, seq(5, 95, 10), 250, 1.005, 2.675)
digits <- -2:2
rounded <- sapply(digits, function(digit) sprintf("%.15g", round(x, digit)))
write.table(cbind(sprintf("%.17g", x), rounded), "round.txt", quote = FALSE, row.names = FALSE, col.names = FALSE)
