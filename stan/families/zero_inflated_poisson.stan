// `trials` counts the repeats of a row.
real zero_inflated_poisson_row(data real y, data real trials, real eta, real zero) {
  real base = poisson_row(y, 1, eta);
  return trials * (y == 0 ? log_mix(zero, 0, base) : log1m(zero) + base);
}
