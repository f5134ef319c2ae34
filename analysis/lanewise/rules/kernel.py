"""What every rule is given."""

from lanewise.hardware.targets import Target
from lanewise.simulate.trace import Simulation


class Kernel:
    """One simulated entry point, and the device that it is meant for."""

    def __init__(self, simulation: Simulation, target: Target | None) -> None:
        self.simulation = simulation
        self.program = simulation.program
        self.target = target
