int<lower=0, upper=3> family; // 0 gaussian, 1 binomial, 2 poisson, 3 neg_binomial_2

// Rows with the same predictors are merged into one.
int<lower=0> N;
matrix[N, K] x;
vector[N] row_offset;
vector<lower=0>[N] total; // the sum of their outcomes
vector<lower=0>[N] trials; // the sum of their trials; for counts, how many rows there were

// The distinct outcomes before merging, so that the negative binomial needs one gamma function for each.
int<lower=0> V;
vector<lower=0>[V] value;
vector<lower=0>[V] value_count;
