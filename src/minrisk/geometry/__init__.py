"""Covariance factors, metrics and the neighbour index."""
