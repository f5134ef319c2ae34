"""For what never changes once it is made, and is asked the same many times."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


class Remembering:
    @cached_property
    def _answers(self) -> dict[object, Any]:
        return {}

    def once(self, compute: Callable[..., T], *arguments: object) -> T:
        """`compute(self, *arguments)`. The arguments are hashed, and callers share the result."""
        if (key := (compute, arguments)) not in self._answers:
            self._answers[key] = compute(self, *arguments)
        result: T = self._answers[key]
        return result
