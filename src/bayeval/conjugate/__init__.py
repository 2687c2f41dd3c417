"""The conjugate models of the early chapters of *Bayes Rules!*, under the names that bayesrules gives them."""
