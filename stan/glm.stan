// Regression in any family, with rstanarm's priors.
functions {
  #include include/priors.stanfunctions
  #include families
}
data {
  #include include/prior_data.stan
  #include include/row_data.stan
}
parameters {
  // Close to standard normal in the posterior.
  vector[K] z_beta;
  vector[A] z_aux;
}
transformed parameters {
  vector[K] beta = beta_centre + beta_spread * z_beta;
  vector[A] linked = A > 0 ? aux_centre + aux_spread * z_aux : aux_centre;
}
model {
  target += coefficient_prior(beta, prior_location, prior_scale, prior_df) + joint_prior(family, constants, linked, beta);
  if (A > 0) {
    target += auxiliary_prior(inverse_links(family, linked), aux_kind, aux_location, aux_scale, aux_df);
    target += links_log_slope(family, linked);
  }
  if (N > 0) {
    vector[N] eta = x * beta + row_offset;
    target += family_log_lik(family, constants, y, trials, value, value_count, aux_x, eta, linked, beta);
  }
}
