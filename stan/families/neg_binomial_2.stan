real neg_binomial_2_rows(data vector y, data vector trials, vector eta, PARAMETER phi) {
  vector[rows(y)] shape = zeros_vector(rows(y)) + phi;
  vector[rows(y)] log_odds = eta - log(shape);
  return dot_product(y, log_odds) - dot_product(y + shape, log1p_exp(log_odds)) + sum(lgamma(y + shape) - lgamma(shape));
}

// With one gamma function for each distinct outcome.
real neg_binomial_2_merged(data vector y, data vector trials, data vector value, data vector value_count, vector eta,
                           real phi) {
  vector[rows(y)] penalty = log1p_exp(eta - log(phi));
  return dot_product(y, eta) - sum(y) * log(phi) - dot_product(y, penalty) - phi * dot_product(trials, penalty)
         + dot_product(value_count, lgamma(value + phi)) - sum(value_count) * lgamma(phi);
}
