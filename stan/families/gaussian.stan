real gaussian_row(data real y, data real trials, real eta, real sigma) {
  return -log(sigma) - square((y - eta) / sigma) / 2;
}

real gaussian_total(data vector y, data vector trials, data vector value, data vector value_count, vector eta, real sigma) {
  return normal_lpdf(y | eta, sigma);
}
