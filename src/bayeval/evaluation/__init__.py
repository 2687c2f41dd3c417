"""Outcomes, predictions and log-likelihoods in; numbers out."""
