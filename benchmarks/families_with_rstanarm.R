# One fit for families.py, with rstanarm. It has no lognormal, for which it fits a Gaussian to the logs.
suppressMessages(library(rstanarm))
files <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(files[1])
data <- read.csv(job$csv)
formula <- as.formula(job$formula)
outcome <- all.vars(formula)[1]
if (job$family == "lognormal") data[[outcome]] <- log(data[[outcome]])
if (job$family == "ordinal") data[[outcome]] <- ordered(data[[outcome]])

fit_model <- function(...) {
  suppressWarnings(switch(job$family,
    gamma = stan_glm(formula, data, family = Gamma("log"), refresh = 0, ...),
    lognormal = stan_glm(formula, data, family = gaussian, refresh = 0, ...),
    binomial = stan_glm(formula, data, family = binomial(job$link), refresh = 0, ...),
    beta = stan_betareg(formula, data, refresh = 0, ...),
    ordinal = stan_polr(formula, data, prior = R2(0.25, "mean"), refresh = 0, ...)
  ))
}

invisible(fit_model(iter = 20, cores = 1)) # warms up
seconds <- system.time({
  draws <- as.array(fit_model(iter = job$iter, cores = job$cores))
  checks <- apply(draws, 3, function(x) c(posterior::ess_bulk(x), posterior::ess_tail(x), posterior::rhat(x)))
})[["elapsed"]]
result <- list(
  seconds = seconds, ess = min(checks[1, ]), converged = max(checks[3, ]) <= 1.05,
  slope = mean(draws[, , all.vars(formula)[2]])
)
jsonlite::write_json(list(result), files[2], auto_unbox = TRUE, digits = NA)
