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
  // Close to standard normal in the posterior.
  vector[K] z_beta;
  vector[1] z_aux;
}
transformed parameters {
  vector[K] beta = beta_centre + beta_spread * z_beta;
  vector[1] linked = aux_centre + aux_spread[1, 1] * z_aux;
}
model {
  real sigma = exp(linked[1]);
  target += coefficient_prior(beta, prior_location, prior_scale, prior_df);
  target += auxiliary_prior([sigma]', aux_kind, aux_location, aux_scale, aux_df) + log(sigma);
  target += -N * log(sigma) - (rss + dot_self(Qty - R * beta)) / (2 * square(sigma));
}
