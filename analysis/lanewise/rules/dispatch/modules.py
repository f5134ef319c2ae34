"""Each rule's module, which is loaded only when it is needed."""

from importlib import import_module
from types import ModuleType


def page(name: str) -> str:
    """Markdown whose first line is a summary."""
    return module_of(name).__doc__ or ""


def module_of(name: str) -> ModuleType:
    return import_module(f"lanewise.rules.{name.replace('-', '_')}")
