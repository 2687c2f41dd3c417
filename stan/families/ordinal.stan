// The parameters are the gaps between the cutpoints, whose weighted mean is 0, and eta has an intercept.
// `constants` has the lowest outcome, the sd of the normal that the intercept was given as a guide, then the weights.
vector anchored_cuts(data vector constants, vector log_gaps) {
  vector[rows(log_gaps) + 1] cuts = zeros_vector(rows(log_gaps) + 1);
  real centre = 0;
  for (k in 1 : rows(log_gaps)) {
    cuts[k + 1] = cuts[k] + exp(log_gaps[k]);
    centre += constants[k + 3] * cuts[k + 1];
  }
  for (k in 1 : rows(cuts)) {
    cuts[k] -= centre;
  }
  return cuts;
}

real ordinal_joint_total(int link, data vector y, data vector trials, vector eta, data vector constants, vector linked) {
  vector[rows(linked) + 1] cuts = anchored_cuts(constants, linked);
  real total = 0;
  for (n in 1 : rows(y)) {
    int k = to_int(y[n] - constants[1]);
    if (k == 0) {
      total += trials[n] * log_chance(link, cuts[1] - eta[n]);
    } else if (k == rows(cuts)) {
      total += trials[n] * log_complement(link, cuts[k] - eta[n]);
    } else {
      total += trials[n] * log_between(link, cuts[k] - eta[n], cuts[k + 1] - eta[n]);
    }
  }
  return total;
}

// Uniform class probabilities at the predictors' means, in place of the guide.
real ordinal_joint_prior(int link, data vector constants, vector linked, real intercept) {
  real total = square(intercept / constants[2]) / 2;
  for (cut in anchored_cuts(constants, linked)) {
    total += log_slope(link, cut - intercept);
  }
  return total;
}
