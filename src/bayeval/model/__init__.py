"""Formula, data, family and priors in; a frozen `Model` out."""
