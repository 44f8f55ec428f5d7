# BMS's birth-death sampler on the swept panel, twice. Prints a run's steps and CPU seconds, and the gap between runs.
library(BMS)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
steps <- as.numeric(arguments[2])

columns <- function(pattern) as.matrix(rows[grep(pattern, names(rows))])
demeaned <- function(values) apply(values, 2, function(column) column - ave(column, rows$region))
swept <- qr.resid(qr(demeaned(columns("^t"))), demeaned(cbind(y = rows$y, columns("^x"))))

run <- function() {
  time <- system.time(
    fit <- bms(scale(swept), burn = 10000, iter = steps - 10000, g = "UIP", mprior = "uniform", mcmc = "bd",
               nmodel = 20, user.int = FALSE)
  )
  list(seconds = time[["user.self"]] + time[["sys.self"]], inclusion = coef(fit, order.by.pip = FALSE)[, "PIP"])
}
first <- run()
second <- run()
cat(steps, min(first$seconds, second$seconds), max(abs(first$inclusion - second$inclusion)), "\n")
