// Priors, in the units of the centred and scaled data.
int<lower=0> K; // coefficients, the intercept included
vector[K] prior_location;
vector<lower=0>[K] prior_scale;
vector<lower=0>[K] prior_df;
int<lower=0> A; // the family's other parameters
array[A] int<lower=0, upper=3> aux_kind; // see `auxiliary_prior`
vector[A] aux_location;
vector<lower=0>[A] aux_scale;
vector<lower=0>[A] aux_df; // or a gamma's shape, or a beta's first

// A guess at the posterior. It only sets the sampler's coordinates: a poor one costs time, never accuracy.
vector[K] beta_centre;
matrix[K, K] beta_spread;
vector[A] aux_centre; // on their link scales
matrix[A, A] aux_spread;
