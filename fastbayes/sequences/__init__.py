"""Hidden Markov models over any family, with a given or a learned number of states."""
