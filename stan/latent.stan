// Regression with time terms or smooths, and any group terms, for every family.
//
// As in hierarchical.stan, effects are sampled relative to a normal approximation, which is a change of variables and
// so exact. Those of group terms and smooths are placed first, and then the time terms' together, given all else.
functions {
  #include include/priors.stanfunctions
  #include families
  #include include/groups.stanfunctions
  #include include/paths.stanfunctions
}
data {
  #include include/prior_data.stan
  #include include/row_data.stan
  int<lower=0, upper=1> has_scale; // whether the first parameter scales the noise, and so the information
  int<lower=0, upper=A> dispersion; // the parameter that scales decov, if there is one
  real<lower=0> regularization;
  real<lower=0> concentration;
  real<lower=0> shape;
  real<lower=0> scale;

  int<lower=1> T; // terms, with the time terms last
  array[T] int<lower=1, upper=5> kind; // group term, smooth, random walk from 0, one with a start, autoregression
  array[T] int<lower=1> p; // effects in a level, or periods in a series
  array[T] int<lower=1> J; // levels or series
  int<lower=1> M; // hyperparameters, term by term, on the whole real line
  array[T] int<lower=1, upper=M> first; // of each term
  vector[M] theta_centre;
  vector<lower=0>[M] theta_spread;

  // The priors of the sds of smooths and time terms, and of the autoregressions' correlations, in their order.
  int<lower=0> n_sds;
  array[n_sds] int sd_kind;
  vector[n_sds] sd_location;
  vector[n_sds] sd_scale;
  vector[n_sds] sd_df;
  int<lower=0> n_rhos;
  vector[n_rhos] rho_location;
  vector[n_rhos] rho_scale;
  vector[n_rhos] rho_df;

  int<lower=0> Q; // effects of group terms and smooths
  int<lower=0> R; // effects of time terms
  int<lower=0> sparse_size; // their columns, in compressed rows
  vector[sparse_size] sparse_w;
  array[sparse_size] int sparse_v;
  array[N + 1] int sparse_u;

  // The approximation. See `place_effects` for the first three.
  int<lower=0> H_size;
  vector[H_size] H;
  vector[Q] score_at_centre;
  matrix[Q, K] score_slope;
  array[R] int<lower=1, upper=R> place; // of each in the band
  int<lower=0> W; // its diagonals
  int<lower=1> n_templates; // the information, and the pattern of each value of `path_precision`
  int<lower=0> templates_size;
  vector[templates_size] templates_w;
  array[templates_size] int templates_v;
  array[R * W + 1] int templates_u;
  int<lower=0> link_size; // the band's score, by 1, beta and the other effects
  vector[link_size] link_w;
  array[link_size] int link_v;
  array[R + 1] int link_u;
}
parameters {
  vector[K] z_beta;
  vector[A] z_aux;
  vector[M] z_theta;
  vector[Q] z_effects;
  vector[R] z_paths;
}
transformed parameters {
  vector[K] beta = K > 0 ? beta_centre + beta_spread * z_beta : beta_centre;
  vector[A] linked = A > 0 ? aux_centre + aux_spread * z_aux : aux_centre;
  vector[M] theta = theta_centre + theta_spread .* z_theta;
  vector[Q + R] effects;
  real log_prior = 0; // of theta and the effects, with every Jacobian
  {
    real weight = has_scale ? exp(-2 * (linked[1] - aux_centre[1])) : 1;
    real unit = dispersion ? scale * inverse_links(family, linked)[dispersion] : scale;
    vector[Q] score = K > 0 && Q > 0 ? score_at_centre - score_slope * (beta - beta_centre) : score_at_centre;
    vector[0] nothing;
    vector[n_sds] sds;
    vector[n_rhos] rhos;
    array[T, 3] real dynamics;
    vector[n_templates] weights;
    int done = 0;
    int H_done = 0;
    int sds_done = 0;
    int rhos_done = 0;
    int weights_done = 1;
    weights[1] = weight;
    for (t in 1 : T) {
      real first_sd = exp(theta[first[t]]);
      if (kind[t] > 1) {
        sds_done += 1;
        sds[sds_done] = first_sd;
      }
      if (kind[t] <= 2) {
        int n = p[t] * J[t];
        vector[p[t]] log_sd = segment(theta, first[t], p[t]);
        vector[choose(p[t], 2)] partial = p[t] > 1 ? tanh(segment(theta, first[t] + p[t], choose(p[t], 2))) : nothing;
        tuple(vector[n], real) placed = place_effects(segment(z_effects, done + 1, n),
                                                      diag_pre_multiply(exp(log_sd), correlation_root(p[t], partial)),
                                                      weight, segment(score, done + 1, n),
                                                      to_matrix(segment(H, H_done + 1, n * p[t]), J[t], p[t] * p[t]));
        effects[(done + 1) : (done + n)] = placed.1;
        log_prior += placed.2;
        if (kind[t] == 1) {
          log_prior += decov_prior(log_sd, partial, unit, regularization, concentration, shape);
        }
        done += n;
        H_done += n * p[t];
        continue;
      }
      dynamics[t] = {first_sd, 1.0, first_sd}; // from 0, the first effect is one step
      if (kind[t] == 4) {
        sds_done += 1;
        sds[sds_done] = exp(theta[first[t] + 1]);
        dynamics[t, 1] = sds[sds_done];
      } else if (kind[t] == 5) {
        rhos_done += 1;
        rhos[rhos_done] = tanh(theta[first[t] + 1]);
        sds[sds_done] = first_sd * cosh(theta[first[t] + 1]); // the stationary one
        dynamics[t] = {sds[sds_done], rhos[rhos_done], first_sd};
        log_prior += log1m(square(rhos[rhos_done]));
      }
      weights[(weights_done + 1) : (weights_done + 4)] = path_precision(dynamics[t, 1], dynamics[t, 2], dynamics[t, 3]);
      weights_done += 4;
    }
    log_prior += auxiliary_prior(sds, sd_kind, sd_location, sd_scale, sd_df) + sum(log(sds));
    log_prior += coefficient_prior(rhos, rho_location, rho_scale, rho_df);

    if (R > 0) {
      vector[R * W] band = csr_matrix_times_vector(R * W, n_templates, templates_w, templates_v, templates_u, weights);
      vector[1 + K + Q] given = append_row(1, append_row(beta, head(effects, Q)));
      vector[R] band_score = weight * csr_matrix_times_vector(R, 1 + K + Q, link_w, link_v, link_u, given);
      tuple(vector[R], real) placed = place_in_band(z_paths, to_matrix(band, W, R), band_score);
      vector[R] in_band = placed.1;
      effects[(Q + 1) : (Q + R)] = in_band[place];
      log_prior += placed.2;
      for (t in 1 : T) {
        if (kind[t] > 2) {
          log_prior += path_prior(to_matrix(segment(effects, done + 1, p[t] * J[t]), p[t], J[t]),
                                  dynamics[t, 1], dynamics[t, 2], dynamics[t, 3]);
          done += p[t] * J[t];
        }
      }
    }
  }
}
model {
  target += log_prior;
  target += coefficient_prior(beta, prior_location, prior_scale, prior_df) + joint_prior(family, constants, linked, beta);
  if (A > 0) {
    target += auxiliary_prior(inverse_links(family, linked), aux_kind, aux_location, aux_scale, aux_df);
    target += links_log_slope(family, linked);
  }
  if (N > 0) {
    vector[N] eta = row_offset + csr_matrix_times_vector(N, Q + R, sparse_w, sparse_v, sparse_u, effects);
    if (K > 0) {
      eta += x * beta;
    }
    target += family_log_lik(family, constants, y, trials, value, value_count, aux_x, eta, linked, beta);
  }
}
