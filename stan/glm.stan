// Binomial, Poisson and negative binomial regression, with rstanarm's priors.
functions {
  #include include/priors.stanfunctions
  #include include/counts.stanfunctions
}
data {
  #include include/prior_data.stan
  #include include/count_data.stan
}
parameters {
  vector[K + (family == 3)] z; // close to standard normal in the posterior
}
transformed parameters {
  vector[K] beta = beta_centre + beta_spread * head(z, K);
  real phi = family == 3 ? exp(log_aux_centre + log_aux_spread * z[K + 1]) : 1; // the reciprocal dispersion
}
model {
  target += coefficient_prior(beta, prior_location, prior_scale, prior_df);
  if (N > 0) {
    vector[N] eta = x * beta + row_offset;
    target += count_kernel(family, eta, phi, total, trials);
  }
  if (family == 3) {
    target += auxiliary_prior(phi, aux_is_exponential, aux_location, aux_scale, aux_df);
    target += negative_binomial_normaliser(phi, value, value_count);
  }
}
