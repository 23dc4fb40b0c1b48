"""Markov chains for any log density: moves in Cython, and the warm-up that tunes them."""
