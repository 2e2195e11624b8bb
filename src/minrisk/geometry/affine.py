"""An affine map of rows, applied by the linear kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.core.arrays import Floats
from minrisk.kernels.forms import linear_forms
from minrisk.kernels.products import as_panels


@dataclass(frozen=True, eq=False)
class Affine:
    """x -> weights (x - centre) + offset, with weights (r, d).

    Equal rows give equal results to the last bit, whatever rows come with them.
    """

    centre: Floats
    weights: Floats
    offset: Floats

    @cached_property
    def _panels(self) -> Floats:
        return np.asarray(as_panels(self.weights))

    @property
    def at_origin(self) -> Floats:
        return self.offset - self.weights @ self.centre

    def fill(self, block: Floats, out: Floats) -> bool:
        """Write the images of the rows, and return False if a row may not be finite."""
        return linear_forms(block, self.centre, self._panels, self.offset, out)

    def __call__(self, block: Floats) -> Floats:
        out = np.empty((len(block), len(self.offset)))
        self.fill(block, out)
        return out
