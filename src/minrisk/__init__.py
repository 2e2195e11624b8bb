"""Statistical pattern recognition: rules that respect costs and priors, with an honest error.

Names are loaded on first use, so that importing the package is quick. `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
