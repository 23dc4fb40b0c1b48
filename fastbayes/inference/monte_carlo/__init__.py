"""Posteriors of many parameters, by Markov chains and tempered particles."""
