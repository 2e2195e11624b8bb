"""Discriminants that are linear in the columns, or in functions of them."""
