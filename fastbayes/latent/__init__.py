"""The linear-Gaussian model with an Indian buffet prior on its binary features."""
