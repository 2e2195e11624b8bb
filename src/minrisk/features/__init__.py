"""Which measurements to use: criteria, searches and projections."""
