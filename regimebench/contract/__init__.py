"""What a model is given and what it returns. Imports nothing else of the project."""

from regimebench.contract.arrays import Array
from regimebench.contract.equilibria import (
    Branch,
    Diagram,
    Samples,
    System,
    Threshold,
    ThresholdFinder,
    ThresholdLearner,
)
from regimebench.contract.errors import ModelError, UsageError, require_count, unknown
from regimebench.contract.forecasting import Autoregressive, Forecaster, Query, Step, Trajectories

__all__ = [
    "Array",
    "Autoregressive",
    "Branch",
    "Diagram",
    "Forecaster",
    "ModelError",
    "Query",
    "Samples",
    "Step",
    "System",
    "Threshold",
    "ThresholdFinder",
    "ThresholdLearner",
    "Trajectories",
    "UsageError",
    "require_count",
    "unknown",
]
