"""The named workloads, a module a topic. Each goes through the public API, checks included."""

import importlib
import pkgutil

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
