"""The CUDA front end."""

from lanewise.frontends.translation import Request, Translation


def translate(request: Request) -> Translation:
    # PTX needs only the instructions that lie in this package, and these take time to load.
    from lanewise.frontends.cfamily import entry
    from lanewise.frontends.cuda.language import Cuda

    return entry.translate(request, Cuda())
