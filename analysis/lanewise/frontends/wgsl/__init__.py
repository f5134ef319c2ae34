"""The WGSL front end."""

from lanewise.frontends.cfamily import entry
from lanewise.frontends.translation import Request, Translation
from lanewise.frontends.wgsl.language import Wgsl


def translate(request: Request) -> Translation:
    return entry.translate(request, Wgsl())
