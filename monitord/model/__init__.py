"""What a model is: states, hierarchy, emissions, clocks and limits, and its file format."""

from monitord.model.clocks import Clocks, Durations
from monitord.model.columns import Columns
from monitord.model.emissions import Binary, Categorical, Emission, Gaussian
from monitord.model.hmm import Hmm
from monitord.model.limits import Limits
from monitord.model.model import Model
from monitord.model.part import Array

__all__ = [
    "Array",
    "Binary",
    "Categorical",
    "Clocks",
    "Columns",
    "Durations",
    "Emission",
    "Gaussian",
    "Hmm",
    "Limits",
    "Model",
]
