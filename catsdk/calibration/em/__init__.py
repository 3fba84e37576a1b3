"""Marginal maximum likelihood by EM, for every one-dimensional model."""
