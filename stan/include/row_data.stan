int<lower=1> family; // its place among those that are spliced in
int<lower=0> C;
vector[C] constants; // of a family that has any

// In a count family, rows with the same predictors are merged into one.
int<lower=0> N;
matrix[N, K] x;
vector[N] row_offset;
vector[N] y; // the sum of their outcomes
vector<lower=0>[N] trials; // the sum of their trials; for counts, how many rows there were

// The distinct outcomes before merging.
int<lower=0> V;
vector<lower=0>[V] value;
vector<lower=0>[V] value_count;

// Under submodels, the columns of each of the family's parameters. Like x, they are 0 for the other coefficients.
int<lower=0, upper=A> S;
array[S] matrix[N, K] aux_x;
