# One job done with rstanarm; see with_bayeval.py. The summaries use matrixStats and the folds both cores,
# so this is faster than what the book's own helpers do.
suppressMessages(library(rstanarm))
invisible(Sys.setlocale("LC_COLLATE", "C")) # so that factor levels sort as in Python
files <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(files[1])
data <- read.csv(job$csv, stringsAsFactors = TRUE)
formula <- as.formula(job$formula)
outcome <- all.vars(formula)[1]
is_binary <- job$family == "binomial" && !startsWith(job$formula, "cbind")

fit_model <- function(rows, cores, iter = job$iter) {
  arguments <- list(formula, rows, family = match.fun(job$family), iter = iter, cores = cores, refresh = 0)
  if (job$task == "chapter") {
    arguments <- c(arguments, list(
      prior_intercept = normal(5000, 1000), prior = normal(100, 40), prior_aux = exponential(0.0008)
    ))
  }
  suppressWarnings(do.call(if (grepl("|", job$formula, fixed = TRUE)) "stan_glmer" else "stan_glm", arguments))
}

has_converged <- function(fit) {
  max(fit$stan_summary[, "Rhat"], na.rm = TRUE) <= 1.05 && rstan::get_num_divergent(fit$stanfit) <= 0.01 * 2 * job$iter
}

summarise <- function(y, yrep) {
  if (is_binary) {
    called <- colMeans(yrep) >= 0.5
    return(c(mean(called[y == 1]), mean(!called[y == 0]), mean(called == y)))
  }
  q <- matrixStats::colQuantiles(yrep, probs = c(0.025, 0.25, 0.5, 0.75, 0.975))
  error <- abs(y - q[, 3])
  c(
    median(error), median(error / matrixStats::colMads(yrep, constant = 1)),
    mean(y >= q[, 2] & y <= q[, 4]), mean(y >= q[, 1] & y <= q[, 5])
  )
}

cross_validate <- function() {
  one_fold <- function(fold) {
    test <- data[job$folds == fold, ]
    fit <- fit_model(data[job$folds != fold, ], cores = 1)
    yrep <- posterior_predict(fit, newdata = test)
    list(summary = summarise(test[[outcome]], yrep), means = unname(colMeans(yrep)), converged = has_converged(fit))
  }
  folds <- parallel::mclapply(sort(unique(job$folds)), one_fold, mc.cores = job$cores)
  each <- function(part) lapply(folds, `[[`, part)
  list(
    summary = colMeans(do.call(rbind, each("summary")), na.rm = TRUE),
    means = unsplit(each("means"), job$folds), converged = all(unlist(each("converged")))
  )
}

chapter <- function() {
  fit <- fit_model(data, job$cores)
  yrep <- posterior_predict(fit)
  summary <- c(summarise(data$rides, yrep), cross_validate()$summary)
  save <- function(name, plot) ggplot2::ggsave(file.path(job$folder, name), plot, width = 6.4, height = 4, dpi = 100)
  save("check.png", pp_check(fit, nreps = 50))
  save("rows.png", bayesplot::ppc_intervals(data$rides, yrep, x = data$temp_feel, prob_outer = 0.95))
  list(summary = summary)
}

fit_with_diagnostics <- function(cores) {
  fit <- fit_model(data, cores)
  draws <- as.array(fit)
  checks <- apply(draws, 3, function(x) c(posterior::ess_bulk(x), posterior::ess_tail(x), posterior::rhat(x)))
  coefficients <- draws[, , seq_along(job$coefficients$name), drop = FALSE]
  list(
    ess = min(checks[1, ]), converged = has_converged(fit),
    mean = I(apply(coefficients, 3, mean)), sd = I(apply(coefficients, 3, sd))
  )
}

timed <- function(work) {
  seconds <- system.time(result <- work())[["elapsed"]]
  c(result, seconds = seconds)
}

if (job$task == "chapter") {
  runs <- list(chapter())
} else {
  invisible(fit_model(data, 1, iter = 20)) # warms up
  if (job$task == "cv") {
    runs <- list(timed(cross_validate))
  } else {
    runs <- list(timed(function() fit_with_diagnostics(job$cores)))
    if (runs[[1]]$seconds < 2) { # forking can cost more than it saves, and short runs are noisy
      runs <- c(runs, lapply(c(1, job$cores), function(cores) timed(function() fit_with_diagnostics(cores))))
    }
  }
}
jsonlite::write_json(runs, files[2], auto_unbox = TRUE, digits = NA)
