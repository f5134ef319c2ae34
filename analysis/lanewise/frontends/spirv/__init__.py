"""SPIR-V, as assembly or binary: validates its cooperative instructions and lowers its entry points."""

from lanewise.frontends.spirv.translator import translate

__all__ = ["translate"]
