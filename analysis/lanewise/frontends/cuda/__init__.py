"""The CUDA front end."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cuda.language import Cuda
from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    return entry.translate(request, Cuda())
