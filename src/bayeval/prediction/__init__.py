"""A model and some rows in; blocks of linear predictor, outcomes and log-likelihood out."""
