real poisson_row(data real y, data real trials, real eta) {
  return y * eta - trials * exp(eta);
}

real poisson_total(data vector y, data vector trials, data vector value, data vector value_count, vector eta) {
  return dot_product(y, eta) - dot_product(trials, exp(eta));
}
