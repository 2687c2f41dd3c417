# Writes convergence.json: R-hat and ESS, by the posterior package, of chains cut from fixed_draws/log_lik_small.csv.
# Run it in this folder. tests/engines/test_convergence.py makes the same series.
column <- read.csv("fixed_draws/log_lik_small.csv", header = FALSE)[, 1]
noise <- 6 * (column - median(column)) / diff(range(column))
remember <- function(rho) as.numeric(stats::filter(noise, rho, method = "recursive"))
series <- list(
  independent = noise,
  sticky = remember(0.7),
  stuck = remember(0.995),
  antithetic = remember(-0.6),
  drifting = noise + seq_along(noise) / 500,
  widening = noise * seq_along(noise),
  tied = round(3 * remember(0.5))
)
shapes <- list(c(1, 1000), c(1, 333), c(4, 250), c(3, 101), c(32, 31), c(2, 8))

cases <- list()
for (shape in shapes) {
  figures <- lapply(series, function(values) {
    draws <- matrix(values[seq_len(prod(shape))], ncol = shape[1])
    suppressWarnings(c(posterior::rhat(draws), posterior::ess_bulk(draws), posterior::ess_tail(draws)))
  })
  cases[[paste(shape, collapse = "x")]] <- figures
}
jsonlite::write_json(cases, "convergence.json", digits = 10, pretty = TRUE, na = "null")
