"""The Slang front end: what Slang adds to HLSL."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.slang.language import Slang
from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Slang())
