real gaussian_rows(data vector y, data vector trials, vector eta, PARAMETER sigma) {
  return normal_lpdf(y | eta, sigma);
}
