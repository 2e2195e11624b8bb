"""Blocks, moments, input checks, folds and error types."""
