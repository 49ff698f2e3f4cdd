"""Simulated agents, whose true pass rates are known."""

import numpy as np

from gatewright.features.power.simulation import SimulatedAgent
from gatewright.gates.stats.samples import Sample


def with_rates(rates):
    """Return an agent whose cases pass at these true rates."""
    passes_in_a_hundred = np.rint(np.reshape(rates, (-1, 1)) * 100)
    passes = (np.arange(100) < passes_in_a_hundred).astype(float)
    return SimulatedAgent(Sample(passes, passes))
