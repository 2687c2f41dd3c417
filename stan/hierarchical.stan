// Regression with group terms, for every family and formula, with rstanarm's priors.
//
// Group effects are sampled relative to a normal approximation of their distribution given everything else, which is
// a change of variables and so exact. For a Gaussian outcome that distribution is itself exact for the last term, the
// largest, whose effects are therefore integrated out and drawn afterwards.
functions {
  #include include/priors.stanfunctions
  #include families
  #include include/groups.stanfunctions
}
data {
  #include include/prior_data.stan
  #include include/row_data.stan
  int<lower=0, upper=1> is_quadratic; // a Gaussian with one sigma
  int<lower=0, upper=A> dispersion; // the parameter that scales decov, if there is one

  int<lower=1> T; // group terms
  array[T] int<lower=1> p; // effects in each
  array[T] int<lower=1> J; // groups in each
  int<lower=1> Q; // all group effects: term by term, then effect by effect
  int<lower=0> pairs; // all correlations
  real<lower=0> regularization;
  real<lower=0> concentration;
  real<lower=0> shape;
  real<lower=0> scale;

  // One sparse matrix in compressed rows. For a Gaussian it is the cross-products of [residual, x, group columns],
  // with the residual taken at beta_centre. Otherwise it is the group columns, which map effects to rows.
  int<lower=0> n_gaussian;
  int<lower=0> sparse_size;
  vector[sparse_size] sparse_w;
  array[sparse_size] int sparse_v;
  array[(is_quadratic ? 1 + K + Q : N) + 1] int sparse_u;

  // The approximation; see `place_effects`.
  int<lower=1> H_size;
  vector[H_size] H;
  vector[Q] score_at_centre;
  matrix[Q, K] score_slope; // by beta
  int<lower=0> link_size; // the last term's score by the other effects, in compressed rows
  vector[link_size] link_w;
  array[link_size] int link_v;
  array[p[T] * J[T] + 1] int link_u;
  vector[sum(p)] log_sd_centre;
  vector<lower=0>[sum(p)] log_sd_spread;
}
transformed data {
  int integrated = is_quadratic ? p[T] * J[T] : 0;
}
parameters {
  vector[K] z_beta;
  vector[A] z_aux;
  vector[sum(p)] z_sd;
  vector[pairs] z_partial;
  vector[Q - integrated] z_effects;
}
transformed parameters {
  vector[K] beta = beta_centre;
  vector[A] linked = A > 0 ? aux_centre + aux_spread * z_aux : aux_centre;
  vector[sum(p)] sds = exp(log_sd_centre + log_sd_spread .* z_sd);
  if (K > 0) {
    beta += beta_spread * z_beta;
  }
}
model {
  vector[pairs] partial = tanh(z_partial);
  vector[K] shift = beta - beta_centre;
  tuple(vector[Q], real) placed = place_all_effects(z_effects, sds, partial, is_quadratic ? exp(-2 * linked[1]) : 1,
                                                    K > 0 ? score_at_centre - score_slope * shift : score_at_centre,
                                                    p, J, H, link_w, link_v, link_u);
  target += placed.2;

  target += coefficient_prior(beta, prior_location, prior_scale, prior_df) + joint_prior(family, constants, linked, beta);
  vector[A] aux = inverse_links(family, linked);
  if (A > 0) {
    target += auxiliary_prior(aux, aux_kind, aux_location, aux_scale, aux_df) + links_log_slope(family, linked);
  }
  int sds_done = 0;
  int partials_done = 0;
  for (t in 1 : T) {
    target += decov_prior(log(segment(sds, sds_done + 1, p[t])),
                          partial[(partials_done + 1) : (partials_done + choose(p[t], 2))],
                          dispersion ? scale * aux[dispersion] : scale, regularization, concentration, shape);
    sds_done += p[t];
    partials_done += choose(p[t], 2);
  }

  if (n_gaussian > 0) {
    vector[1 + K + Q] weights = append_row(-1, append_row(shift, placed.1));
    real squares = dot_product(weights, csr_matrix_times_vector(1 + K + Q, 1 + K + Q, sparse_w, sparse_v, sparse_u, weights));
    target += -n_gaussian * linked[1] - squares / (2 * square(aux[1]));
  }
  if (N > 0) {
    vector[N] eta = row_offset + csr_matrix_times_vector(N, Q, sparse_w, sparse_v, sparse_u, placed.1);
    if (K > 0) {
      eta += x * beta;
    }
    target += family_log_lik(family, constants, y, trials, value, value_count, aux_x, eta, linked, beta);
  }
}
generated quantities {
  vector[Q] effects;
  {
    vector[Q] z = append_row(z_effects, zeros_vector(integrated));
    for (q in (Q - integrated + 1) : Q) {
      z[q] = std_normal_rng();
    }
    effects = place_all_effects(z, sds, tanh(z_partial), is_quadratic ? exp(-2 * linked[1]) : 1,
                                K > 0 ? score_at_centre - score_slope * (beta - beta_centre) : score_at_centre,
                                p, J, H, link_w, link_v, link_u).1;
  }
}
