real poisson_rows(data vector y, data vector trials, vector eta) {
  return dot_product(y, eta) - dot_product(trials, exp(eta));
}
