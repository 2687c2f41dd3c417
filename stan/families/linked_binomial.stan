real linked_binomial_row(int link, data real y, data real trials, real eta) {
  return (y > 0 ? y * log_chance(link, eta) : 0) + (y < trials ? (trials - y) * log_complement(link, eta) : 0);
}
