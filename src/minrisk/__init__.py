"""minrisk."""
