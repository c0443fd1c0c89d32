"""How long stays in each mode last, in the model file."""

import numpy as np
from pydantic import Field

from monitord.parameters import Array, Floats, Part, require, require_shape

_OVERDUE = 0.5
"""A stay that outlasts the table is given this share of its excess on top, as under a heavy tail."""


class Residual(Part):
    """The median seconds left in a stay, by how long it has lasted. It is linear between its points."""

    lasted: Floats
    left: Floats

    def after(self, lasted: Array) -> Array:
        overdue = (lasted - self.lasted[-1]).clip(min=0)
        return np.asarray(np.interp(lasted, self.lasted, self.left) + _OVERDUE * overdue)

    def check(self) -> None:
        require_shape("the times left in a mode", self.left, self.lasted.size)
        require_shape("the lengths of stays", self.lasted, self.left.size)
        is_ordered = self.lasted.size > 0 and bool((np.diff(self.lasted) > 0).all())
        require(is_ordered and bool((self.left >= 0).all()), "the times left in a mode are out of order")


class Mode(Part):
    entered: Residual
    """For a stay whose beginning was seen."""
    found: Residual
    """For one that was already under way when it was first seen."""


class Stays(Part):
    modes: tuple[Mode | None, ...]
    """[group of the read-out] None where training saw too few stays."""
    brief: float = Field(ge=0)
    """Seconds. A machine that is back in its mode so soon has not left it."""
