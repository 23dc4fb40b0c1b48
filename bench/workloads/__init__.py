"""Synthetic and reference problems, shared by the benchmarks and the tests."""
