real binomial_row(data real y, data real trials, real eta) {
  return y * eta - trials * log1p_exp(eta);
}

real binomial_total(data vector y, data vector trials, data vector value, data vector value_count, vector eta) {
  return dot_product(y, eta) - dot_product(trials, log1p_exp(eta));
}
