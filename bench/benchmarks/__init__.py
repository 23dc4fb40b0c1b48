"""The asv suite, one module per topic."""
