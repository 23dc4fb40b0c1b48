"""Classifiers: the families with known labels."""
