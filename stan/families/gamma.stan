real gamma_row(data real y, data real trials, real eta, real shape) {
  real log_ratio = log(y) - eta;
  return shape * (log(shape) + log_ratio - exp(log_ratio)) - lgamma(shape);
}
