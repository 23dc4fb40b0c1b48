"""Normalized posteriors, their evidence, and the comparison of models."""
