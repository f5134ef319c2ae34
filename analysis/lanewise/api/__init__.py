"""`lanewise.run`: one launch over the caller's own arrays."""

from lanewise.api.errors import CannotRun, KernelFault, Problem, RunError
from lanewise.api.running import run

__all__ = ["CannotRun", "KernelFault", "Problem", "RunError", "run"]
