real lognormal_row(data real y, data real trials, real eta, real sigma) {
  return gaussian_row(log(y), trials, eta, sigma);
}
