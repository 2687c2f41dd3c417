// y is standardised to mean 0 and sd 1. These three statistics say all that its rows do about the model.
vector<lower=0>[7] days; // rows of each weekday, starting at the first day
vector[7] day_mean;
real<lower=0> within_ss; // the sum of squares about the day means
