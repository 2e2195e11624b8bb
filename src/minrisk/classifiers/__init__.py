"""Classifiers that follow scikit-learn's protocol."""
