real student_t_rows(data vector y, data vector trials, vector eta, PARAMETER sigma, PARAMETER nu) {
  return student_t_lpdf(y | nu, eta, sigma);
}
