// y ~ normal(intercept + effect of the day, sigma), with all seven effects and no priors.
//
// The posterior is improper on purpose. Adding a number to the intercept and taking it from every effect changes
// no prediction, so the chains wander along that direction. Each day's mean, and sigma, are still determined.
functions {
  #include include/weekday.stanfunctions
}
data {
  #include include/weekday_data.stan
}
transformed data {
  real step_scale = weekday_step(days, within_ss);
  real log_residual_sd = 0.5 * log(within_ss / (sum(days) - 7));
}
parameters {
  real<multiplier=step_scale> intercept;
  vector<offset=day_mean, multiplier=step_scale>[7] effect;
  real<offset=log_residual_sd, multiplier=inv_sqrt(2 * sum(days))> log_sigma;
}
transformed parameters {
  real sigma = exp(log_sigma);
}
model {
  target += log_sigma; // flat on sigma, not on its log
  target += weekday_likelihood(intercept + effect, sigma, days, day_mean, within_ss);
}
