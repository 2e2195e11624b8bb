"""Class densities. Each models all K classes at once, and is a classifier by `BayesClassifier`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
