# BMS's birth-death sampler on the swept panel. Prints each run's steps, CPU seconds and inclusion probabilities.
library(BMS)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
steps <- as.numeric(arguments[2])

columns <- function(pattern) as.matrix(rows[grep(pattern, names(rows))])
demeaned <- function(values) apply(values, 2, function(column) column - ave(column, rows$region))
swept <- qr.resid(qr(demeaned(columns("^t"))), demeaned(cbind(y = rows$y, columns("^x"))))

for (run in seq_len(as.integer(arguments[3]))) {
  time <- system.time(
    fit <- bms(scale(swept), burn = 10000, iter = steps - 10000, g = "UIP", mprior = "uniform", mcmc = "bd",
               nmodel = 20, user.int = FALSE)
  )
  cat(steps, time[["user.self"]] + time[["sys.self"]], coef(fit, order.by.pip = FALSE)[, "PIP"], "\n")
}
