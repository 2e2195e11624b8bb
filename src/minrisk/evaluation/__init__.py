"""Held-out scores and what derives from them."""
