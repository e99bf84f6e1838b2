"""The one way into the Rust core, and what a pass through it noticed."""

from credaluq import _core as core
from credaluq._engine.call import Request, Sampling, WitnessArrays, run
from credaluq._engine.findings import Findings

__all__ = ["Findings", "Request", "Sampling", "WitnessArrays", "core", "run"]
