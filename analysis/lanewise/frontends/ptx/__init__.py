"""PTX files, as nvcc, clang and Triton write them. The instructions themselves are in `cuda.ptx`."""

from lanewise.frontends.ptx.translator import translate

__all__ = ["translate"]
