real beta_row(int link, data real y, data real trials, real eta, real phi) {
  return beta_lpdf(y | phi * exp(log_chance(link, eta)), phi * exp(log_complement(link, eta)));
}
