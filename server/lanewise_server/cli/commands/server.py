"""`lanewise server`: the language server."""

from argparse import Namespace

from lanewise_server.lsp.server import serve


def run(arguments: Namespace) -> int:
    return serve()
