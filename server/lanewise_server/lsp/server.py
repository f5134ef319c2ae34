"""`lanewise server`: the language server, on stdio."""

import asyncio

from lanewise_server.lsp import supervisor


def serve() -> int:
    """Returns the exit status."""
    return asyncio.run(_serve())


async def _serve() -> int:
    process = await supervisor.spawn()
    # Imported only now, so that this process loads the protocol while the other loads the analysis.
    from lanewise_server.lsp.features import create_server

    return await create_server(process).run()
