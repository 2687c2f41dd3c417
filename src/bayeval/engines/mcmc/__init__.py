"""Markov chain kernels and their adaptation. They know a density, and nothing of formulas."""
