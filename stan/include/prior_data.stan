// Priors, in the units of the centred and scaled data.
int<lower=0> K; // coefficients, the intercept included
vector[K] prior_location;
vector<lower=0>[K] prior_scale;
vector<lower=0>[K] prior_df;
int<lower=0, upper=1> aux_is_exponential;
real aux_location;
real<lower=0> aux_scale;
real<lower=0> aux_df;

// A guess at the posterior. It only sets the sampler's coordinates: a poor one costs time, never accuracy.
vector[K] beta_centre;
matrix[K, K] beta_spread;
real log_aux_centre;
real<lower=0> log_aux_spread;
