"""The `lanewise` command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from lanewise.config.errors import ConfigError
from lanewise_server.cli import garbage
from lanewise_server.cli.arguments import parse
from lanewise_server.cli.terminal import FAILURE, UsageError, complain
from lanewise_server.stack import with_room

INTERRUPTED = 130


def main() -> int:
    # NumPy's BLAS would start a thread for each core, and we never multiply matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    garbage.collect_every(garbage.SELDOM if sys.argv[1:2] == ["check"] else garbage.OFTEN)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = with_room(lambda: run(sys.argv[1:]))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader, `head` say, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILURE
    except Exception:  # Python's own status for this is 1, which would pass for findings.
        sys.excepthook(*sys.exc_info())
        return FAILURE
    gc.freeze()  # Spares the last collection, which would walk everything only to exit.
    return status


def run(words: Sequence[str]) -> int:
    arguments = parse(words)
    try:
        return int(import_module(f"lanewise_server.cli.commands.{arguments.command}").run(arguments))
    except (UsageError, ConfigError) as error:
        complain(str(error))
        return FAILURE
