"""The CUDA front end."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.symbols import declared_symbols
from lanewise.frontends.cuda.language import Cuda
from lanewise.frontends.translation import Request, Symbol, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Cuda())


def symbols(request: Request) -> list[Symbol]:
    return declared_symbols(request, Cuda())
