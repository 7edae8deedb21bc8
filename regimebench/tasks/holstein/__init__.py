"""The semiclassical Holstein chain after a quench of its electron-phonon coupling."""

from regimebench.tasks.holstein.simulator import Quench, simulate

__all__ = ["Quench", "simulate"]
