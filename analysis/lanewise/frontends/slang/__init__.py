"""The Slang front end: what Slang adds to HLSL."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.symbols import declared_symbols
from lanewise.frontends.slang.language import Slang
from lanewise.frontends.translation import Request, Symbol, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Slang())


def symbols(request: Request) -> list[Symbol]:
    return declared_symbols(request, Slang())
