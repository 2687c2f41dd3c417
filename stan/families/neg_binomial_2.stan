real neg_binomial_2_row(data real y, data real trials, real eta, real phi) {
  real log_odds = eta - log(phi);
  return y * log_odds - (y + phi) * log1p_exp(log_odds) + lgamma(y + phi) - lgamma(phi);
}

// With one gamma function for each distinct outcome.
real neg_binomial_2_total(data vector y, data vector trials, data vector value, data vector value_count, vector eta,
                          real phi) {
  vector[rows(y)] penalty = log1p_exp(eta - log(phi));
  return dot_product(y, eta) - sum(y) * log(phi) - dot_product(y, penalty) - phi * dot_product(trials, penalty)
         + dot_product(value_count, lgamma(value + phi)) - sum(value_count) * lgamma(phi);
}
