"""Class densities."""
