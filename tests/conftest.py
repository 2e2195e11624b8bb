import os

from hypothesis import settings

# The tests run side by side, and BLAS threads spin while they wait for a busy core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Seeded, and with no deadline, since the first example may compile a kernel.
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and all workers must give a test the same name."""
    return argname if isinstance(val, bytes) else None
