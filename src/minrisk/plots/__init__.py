"""One function a figure. Each draws on `ax`, or on a new Matplotlib `Figure`, and returns the axes.

Nothing here touches pyplot, the backend or the global style.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
