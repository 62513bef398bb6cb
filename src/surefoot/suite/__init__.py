"""The suite file: reading it, checking it, and its tasks."""

from surefoot.suite.load import load_suite
from surefoot.suite.suite import Overrides, Suite

__all__ = ["Overrides", "Suite", "load_suite"]
