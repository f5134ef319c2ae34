"""The one way in: analyse a file, verify its fixes, ask for a value."""

from lanewise.engine.analysis import Analysis, Variant
from lanewise.engine.core import Engine, Probed
from lanewise.simulate.machine import Cancelled

__all__ = ["Analysis", "Cancelled", "Engine", "Probed", "Variant"]
