"""From class evidence to posteriors, and from posteriors to actions."""
