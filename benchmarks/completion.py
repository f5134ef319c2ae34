"""Times completion over stdio, each request straight after an edit, so that an analysis is running.

python benchmarks/completion.py [FILE...]

A word is typed after the file's last semicolon. Without a file, a shader of 3,000 lines is made up.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from lsp_client import Client
from speed import PAUSE_SECONDS

ROUNDS = 40
LINES = 3000


def main() -> None:
    print("| File | Lines | First ms | Median ms | 95th percentile |\n|---|" + "---:|" * 4)
    with tempfile.TemporaryDirectory() as folder:
        for path in [Path(name).resolve() for name in sys.argv[1:]] or [made_up(Path(folder))]:
            first, *later = times(path)
            figures = first, statistics.median(later), statistics.quantiles(later, n=20)[-1]
            lines = path.read_bytes().count(b"\n")
            print(f"| {path.name} | {lines} | {' | '.join(f'{each:.1f}' for each in figures)} |")


def made_up(folder: Path) -> Path:
    """Every line declares a name, and all of them are in scope."""
    lines = "".join(f"    const uint a{n} = gl_LocalInvocationID.x * {n}; // step {n}\n" for n in range(LINES))
    path = folder / "locals.comp"
    path.write_text(f"#version 450\nlayout(local_size_x = 32) in;\nvoid main() {{\n{lines}}}\n")
    return path


def times(path: Path) -> list[float]:
    text = path.read_text(encoding="utf-8")
    *above, before = text[: text.rindex(";") + 1].split("\n")
    end = {"line": len(above), "character": len(before)}
    found = []
    with Client([path.parent]) as client:
        client.open(path, text)
        client.diagnostics(path)
        for number in range(ROUNDS + 1):
            time.sleep(PAUSE_SECONDS)
            began = time.perf_counter()
            client.change(path, f" a = {number};", {"start": end, "end": end})
            items = client.ask("textDocument/completion", path, position=end | {"character": len(before) + 2})["items"]
            found.append(1000 * (time.perf_counter() - began))
            assert items
    return found


if __name__ == "__main__":
    main()
