"""Benchmarks: the asv suite, and side-by-side runs against peers."""
