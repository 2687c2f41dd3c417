# Writes rdatasets.json: models of public data, fitted with rstanarm. It takes about a quarter of an hour.
# Run it in this folder, with a `python` on PATH that has the rdatasets package.
suppressMessages(library(rstanarm))
invisible(Sys.setlocale("LC_COLLATE", "C")) # so that factor levels sort as in Python
ITER <- 10000

model <- function(name, data, formula, family, priors = setNames(list(), character())) {
  list(name = name, data = data, formula = formula, family = family, priors = priors)
}
student <- function(df, location, scale) list(student_t = c(df, location, scale), autoscale = FALSE)

models <- list(
  model("sleepstudy_slopes", "lme4/sleepstudy", "Reaction ~ Days + (Days | Subject)", "gaussian"),
  model("penicillin_crossed", "lme4/Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", "gaussian"),
  model("oats_nested", "MASS/oats", "Y ~ N + (1 | B/V)", "gaussian"),
  model("cbpp_trials", "lme4/cbpp", "cbind(incidence, size - incidence) ~ period + (1 | herd)", "binomial"),
  model("bacteria_student_t", "MASS/bacteria", "y ~ trt + week + (1 | ID)", "binomial",
    list(prior_intercept = student(7, 0, 2.5), prior = student(4, 0, 0.5))
  ),
  model("melanoma_offset", "mlmRev/Mmmec", "deaths ~ uvb + offset(log(expected)) + (1 | nation)", "poisson"),
  model("epilepsy_slopes", "MASS/epil", "y ~ lbase + trt + period + (period | subject)", "poisson"),
  model("ticks_negbin", "lme4/grouseticks", "TICKS ~ cHEIGHT + (1 | BROOD)", "neg_binomial_2"),
  model("quine_negbin", "MASS/quine", "Days ~ Eth + Sex + Age", "neg_binomial_2")
)

fit_model <- function(model, data) {
  priors <- lapply(model$priors, function(stated) {
    do.call(names(stated)[1], c(as.list(stated[[1]]), autoscale = stated$autoscale))
  })
  arguments <- list(
    as.formula(model$formula), data,
    family = match.fun(model$family), iter = ITER, seed = 1, cores = 1, refresh = 0, adapt_delta = 0.98
  )
  do.call(if (grepl("|", model$formula, fixed = TRUE)) "stan_glmer" else "stan_glm", c(arguments, priors))
}

accuracy <- function(y, yrep, centre, spread) {
  error <- abs(y - apply(yrep, 2, centre))
  within <- function(share) {
    ends <- apply(yrep, 2, quantile, (1 + c(-share, share)) / 2)
    mean(ends[1, ] <= y & y <= ends[2, ])
  }
  list(
    mae = median(error), mae_scaled = median(error / apply(yrep, 2, spread)),
    within_50 = within(0.5), within_95 = within(0.95)
  )
}

predictive_figures <- function(fit, family) {
  y <- get_y(fit)
  yrep <- posterior_predict(fit, seed = 1)
  if (family == "binomial" && !is.matrix(y)) {
    happened <- as.integer(factor(y)) == 2
    called <- colMeans(yrep) >= 0.5
    return(list(classification_at_0.5 = list(
      sensitivity = mean(called[happened]), specificity = mean(!called[!happened]),
      overall_accuracy = mean(called == happened)
    )))
  }
  if (is.matrix(y)) y <- y[, 1]
  list(prediction_summary = list(
    stable = accuracy(y, yrep, median, function(draws) mad(draws, constant = 1)),
    not_stable = accuracy(y, yrep, mean, sd)
  ))
}

figures <- function(model) {
  data <- read.csv(pipe(paste("python export_data.py", model$data)), stringsAsFactors = TRUE)
  fit <- fit_model(model, data)
  draws <- as.array(fit)
  priors <- prior_summary(fit)
  rows <- round(seq(1, nrow(data), length.out = 5))
  expected <- posterior_epred(fit)[, rows]
  left_out <- suppressWarnings(loo(fit))
  moments <- function(name) {
    list(mean = mean(draws[, , name]), sd = sd(draws[, , name]), mcse = posterior::mcse_mean(draws[, , name]))
  }
  c(model, list(
    iter = ITER,
    nobs = nobs(fit),
    adjusted_scales = list(
      intercept = priors$prior_intercept$adjusted_scale, coefficients = priors$prior$adjusted_scale,
      aux = priors$prior_aux$adjusted_scale
    ),
    parameters = sapply(grep("^b\\[", dimnames(draws)[[3]], value = TRUE, invert = TRUE), moments, simplify = FALSE),
    epred = list(row = rows - 1, mean = colMeans(expected), sd = apply(expected, 2, sd)),
    loo = list(
      elpd = left_out$estimates["elpd_loo", 1], se = left_out$estimates["elpd_loo", 2],
      p_loo = left_out$estimates["p_loo", 1], k_above_0.7 = sum(left_out$diagnostics$pareto_k > 0.7)
    ),
    run = list(
      min_ess_bulk = min(apply(draws, 3, posterior::ess_bulk)), max_rhat = max(apply(draws, 3, posterior::rhat)),
      divergences = rstan::get_num_divergent(fit$stanfit)
    )
  ), predictive_figures(fit, model$family))
}

jsonlite::write_json(
  lapply(models, figures), "rdatasets.json",
  auto_unbox = TRUE, digits = I(7), null = "null", pretty = TRUE
)
