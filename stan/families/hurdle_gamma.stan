real hurdle_gamma_row(data real y, data real trials, real eta, real shape, real zero) {
  return y == 0 ? log(zero) : log1m(zero) + gamma_row(y, trials, eta, shape);
}
