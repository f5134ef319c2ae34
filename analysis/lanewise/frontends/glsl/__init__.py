"""The GLSL front end."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.glsl.language import Glsl
from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Glsl())
