real hurdle_lognormal_row(data real y, data real trials, real eta, real sigma, real zero) {
  return y == 0 ? log(zero) : log1m(zero) + lognormal_row(y, trials, eta, sigma);
}
