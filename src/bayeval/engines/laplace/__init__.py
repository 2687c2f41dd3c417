"""The posterior as a latent Gaussian model: its density, its modes, and a normal approximation at each."""
