"""The Metal front end. Metal is C++, so it takes CUDA's grammar, and its way to infer a workgroup."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.metal.language import Metal
from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Metal())
