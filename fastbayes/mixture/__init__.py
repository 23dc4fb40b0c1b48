"""Mixture models: a family, a weight prior and a sampler, and what is made of their draws."""
