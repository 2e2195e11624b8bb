"""The jobs of shapes.py. Each module here has a dict `JOBS` of `harness.Job` by name."""

import importlib
import pkgutil

JOBS = {
    name: job
    for module in pkgutil.iter_modules(__path__)
    for name, job in importlib.import_module(f"{__name__}.{module.name}").JOBS.items()
}
