// y ~ normal(x * beta, sigma), with rstanarm's priors.
//
// The rows enter through the QR decomposition x = Q R, so a step costs the same for any number of them:
// the sum of squared residuals at beta is rss + |Q'y - R beta|^2.
functions {
  #include include/priors.stanfunctions
}
data {
  #include include/prior_data.stan

  int<lower=0> N;
  matrix[K, K] R;
  vector[K] Qty;
  real<lower=0> rss; // at the least-squares fit
}
parameters {
  vector[K + 1] z; // close to standard normal in the posterior
}
transformed parameters {
  vector[K] beta = beta_centre + beta_spread * head(z, K);
  real sigma = exp(log_aux_centre + log_aux_spread * z[K + 1]);
}
model {
  target += coefficient_prior(beta, prior_location, prior_scale, prior_df);
  target += auxiliary_prior(sigma, aux_is_exponential, aux_location, aux_scale, aux_df);
  target += -N * log(sigma) - (rss + dot_self(Qty - R * beta)) / (2 * square(sigma));
}
