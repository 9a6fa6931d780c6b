"""Seeded network traffic with attacks whose truth is known. It makes records only, never packets.

flood = Attack("syn_flood", at=40 * MINUTE, flows_per_minute=400)
simulation = Simulation(Scenario(duration=HOUR, attacks=(flood,)))
for decoded in simulation: ...
simulation.truth[0].subjects
"""

from streamdet.simulation.attacks import KINDS
from streamdet.simulation.population import OWN_NETWORKS
from streamdet.simulation.scenario import Attack, Scenario, Truth
from streamdet.simulation.simulator import Simulation

__all__ = ["KINDS", "OWN_NETWORKS", "Attack", "Scenario", "Simulation", "Truth"]
