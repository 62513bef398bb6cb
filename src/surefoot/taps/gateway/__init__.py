"""The gateway: the model tap over HTTP, for agents that were not written for Surefoot."""

from surefoot.taps.gateway.router import Router
from surefoot.taps.gateway.server import Gateway, TrialEndpoint

__all__ = ["Gateway", "Router", "TrialEndpoint"]
