"""A CUDA file whose kernels start as its source says, and go on as the PTX that a compiler made of it."""

from lanewise.frontends.compiled.translator import translate

__all__ = ["translate"]
