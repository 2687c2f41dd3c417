// y ~ normal(intercept + effect of the day, sigma). The first day is the baseline and has no effect of its own.
// The priors come from the series itself, and sigma's is flat.
functions {
  #include include/weekday.stanfunctions
}
data {
  #include include/weekday_data.stan
}
transformed data {
  real step_scale = within_ss > 0 ? weekday_step(days, within_ss) : 1;
}
parameters {
  real<offset=day_mean[1], multiplier=step_scale> intercept;
  vector<offset=day_mean[2 : 7] - day_mean[1], multiplier=step_scale>[6] effect;
  real<lower=0> sigma;
}
model {
  intercept ~ normal(0, 1); // normal(mean(y), sd(y)) in the data's units
  effect ~ normal(0, 1); // normal(0, sd(y))
  target += weekday_likelihood(intercept + append_row(0, effect), sigma, days, day_mean, within_ss);
}
