"""Runs GPU kernels on the CPU: text and settings in, plain values out. `run` is the way in for a test."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise.api import CannotRun, KernelFault, Problem, RunError, run

__all__ = ["CannotRun", "KernelFault", "Problem", "RunError", "run"]

if not TYPE_CHECKING:  # A type checker would take it for leave to name anything.

    def __getattr__(name: str) -> object:
        """Every command imports this package, and none needs these."""
        if name not in __all__:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        from lanewise import api

        return getattr(api, name)
