"""Posteriors of a few parameters, by adaptive cubature."""
