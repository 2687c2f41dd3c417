real student_t_row(data real y, data real trials, real eta, real sigma, real nu) {
  return student_t_lpdf(y | nu, eta, sigma);
}
