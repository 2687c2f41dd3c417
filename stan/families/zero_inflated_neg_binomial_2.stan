// `trials` counts the repeats of a row.
real zero_inflated_neg_binomial_2_row(data real y, data real trials, real eta, real phi, real zero) {
  real base = neg_binomial_2_row(y, 1, eta, phi);
  return trials * (y == 0 ? log_mix(zero, 0, base) : log1m(zero) + base);
}
