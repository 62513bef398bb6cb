"""Pure functions from a run's trials to its metrics, with one module for each dimension."""

from surefoot.metrics.catalogue import AGGREGATES, TWELVE, Measures, is_ceiling, is_metric
from surefoot.metrics.measure import Measure
from surefoot.metrics.profile import build_profile

__all__ = ["AGGREGATES", "TWELVE", "Measure", "Measures", "build_profile", "is_ceiling", "is_metric"]
