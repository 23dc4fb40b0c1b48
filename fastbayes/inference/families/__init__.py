"""Posteriors whose likelihood is a family: in closed form where the prior is conjugate."""
