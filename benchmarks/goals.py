"""Prints a row for each of the speed goals, on the files that goals.toml names.

python benchmarks/goals.py CHECKOUTS [--only edits|requests|checks|memory] [--file NAME] [--rounds N]

Each side takes its turn in one run. The editor's rows go over the protocol, and no text is sent twice.
"""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, cycle
from pathlib import Path

from msgspec import Struct, toml

import completion
import speed
from lanewise.config.settings import Settings
from lanewise.source.spans import SourceFile
from lanewise.source.tokenizer import Fragment, is_name
from lsp_client import Client, Json

NO_ADDRESS, REQUEST, FIX = 0.15, 0.1, 3  # Goals, as ratios to the peer.
GAP_SECONDS = 0.05, 0.7  # Before an edit. They vary, so that edits also meet what the server does in a pause.
HOVERS = 60
REACHING_SECONDS = 1.0  # From the last key to the first hover.
OPEN_FILES, MEMORY_EDITS = 10, 2000
HERE = Path(__file__).resolve().parent
_numbers = count()


class Edited(Struct):
    path: str
    options: str
    address: tuple[str, str]
    index: tuple[str, str]
    data: tuple[str, str]
    goal: float


class Checked(Struct):
    path: str
    goal: float
    options: str = ""
    settings: str = ""  # A lanewise.toml, for a copy of the folder.
    rounds: int = 5


class Plan(Struct):
    edited: list[Edited]
    checked: list[Checked]


class Open(Struct):
    """A file in the editor, and what does the peer's work on it once."""

    client: Client
    path: Path
    source: str
    peer_name: str
    peer: Callable[[], object]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--only", choices=("edits", "requests", "checks", "memory"))
    parser.add_argument("--file", default="", help="only the paths that have this in them")
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    plan = toml.decode((HERE / "goals.toml").read_bytes(), type=Plan)
    os.chdir(arguments.checkouts)
    print("| Work | File | ms | 95th percentile | Peer | Its ms | Ratio | At the 95th | Goal |")
    print("|---|---|---:|---:|---|---:|---:|---:|---:|")
    for work in (edits, requests):
        for case in plan.edited if arguments.only in (None, work.__name__) else ():
            if arguments.file in case.path:
                with opened(case) as file:
                    work(case, file, arguments.rounds)
    for folder in plan.checked if arguments.only in (None, "checks") else ():
        if arguments.file in folder.path:
            check(folder)
    if arguments.only in (None, "memory"):
        memory(plan.edited)


@contextmanager
def copied(case: Edited) -> Iterator[tuple[Path, Settings]]:
    """With its options alone, whatever settings its checkout holds."""
    original = Path(case.path).resolve()
    with tempfile.TemporaryDirectory() as folder:
        bare = shutil.copy(original, folder)
        [[settings]] = speed.builds_of([bare, *case.options.split()]).values()
        yield speed.project_for(original, settings, Path(folder)), settings


@contextmanager
def opened(case: Edited) -> Iterator[Open]:
    with ExitStack() as stack:
        path, settings = stack.enter_context(copied(case))
        client = stack.enter_context(Client([path.parent], {"textDocument": {"codeAction": {}}}))
        client.open(path)
        client.ask("textDocument/diagnostic", path)
        peer = speed.peer_of(Path(case.path).resolve(), path, settings, case.address, stack)
        yield Open(client, path, path.read_bytes().decode(), *peer)


def edits(case: Edited, file: Open, rounds: int) -> None:
    kinds = {
        "An edit that changes addresses": (case.address, case.goal),
        "An edit to one index": (case.index, case.goal),
        "An edit to arithmetic on data": (case.data, NO_ADDRESS),
        "An edit to a comment": ((case.data[0],) * 2, NO_ADDRESS),
    }
    gaps = random.Random(0)
    for name, (texts, goal) in kinds.items():
        type_once = typist(file, texts, must_differ=texts in (case.address, case.index))
        first, last, peer = [], [], []
        for _ in range(rounds):
            time.sleep(gaps.uniform(*GAP_SECONDS))
            first.append(speed.timed(type_once))
            last.append(first[-1] + speed.timed(partial(settle, file)))
            peer += speed.take_turns({"": file.peer}, 1)[""]
            settle(file)  # The server counts its pause from here.
        row(name, file.path, first, file.peer_name, peer, goal)
        if texts is case.address:
            row("The same, to the end of all runs", file.path, last, file.peer_name, peer)


def typist(file: Open, texts: tuple[str, str], *, must_differ: bool = False) -> Callable[[], object]:
    """Each call puts in the other text, and waits until a finding comes or goes as it should."""
    if texts[0] not in file.source:
        raise SystemExit(f"{file.path.name} does not contain {texts[0]!r}")

    def send(text: str) -> None:
        file.client.change(file.path, file.source.replace(texts[0], f"{text} /* {next(_numbers)} */", 1))

    final = {}
    for text in texts:
        send(text)
        final[text] = places(settle(file))
    differences = final[texts[0]] ^ final[texts[1]]
    if must_differ and not differences:
        raise SystemExit(f"{texts[1]!r} changes no finding of {file.path.name}")
    turns = cycle(texts)

    def type_once() -> None:
        send(text := next(turns))
        file.client.diagnostics(file.path, lambda found: not differences or differences - (places(found) ^ final[text]))

    return type_once


def settle(file: Open) -> list[Json]:
    return list(file.client.ask("textDocument/diagnostic", file.path)["items"])


def places(diagnostics: list[Json]) -> set[tuple[str, int]]:
    return {(each["code"], each["range"]["start"]["line"]) for each in diagnostics}


def requests(case: Edited, file: Open, rounds: int) -> None:
    """Each comes after an edit, so that no answer is a kept one."""
    ask = partial(file.client.ask, path=file.path)
    type_once = typist(file, (file.source.partition("\n")[0].rstrip(),) * 2)
    peer = speed.take_turns({"": file.peer}, rounds // 4)[""]

    def show(name: str, times: list[float], goal: float) -> None:
        row(name, file.path, times, file.peer_name, peer, goal)

    def after_edits(request: Callable[[], object], rounds: int) -> list[float]:
        return speed.take_turns({"edit": lambda: (type_once(), settle(file)), "": request}, rounds)[""]

    whole = {"start": {"line": 0, "character": 0}, "end": {"line": file.source.count("\n"), "character": 0}}
    show("Symbols", after_edits(partial(ask, "textDocument/documentSymbol"), rounds // 4), REQUEST)
    show("Inlay hints", after_edits(partial(ask, "textDocument/inlayHint", range=whole), rounds // 4), REQUEST)
    show("Completion, with its keystroke", completion.times(file.path)[1:], REQUEST)
    hovers = []
    for place in names_in_use(file):
        if len(hovers) % 10 == 0:
            type_once()
            time.sleep(REACHING_SECONDS)
        hovers.append(speed.timed(partial(ask, "textDocument/hover", position=place)))
    show("Hover on any name", hovers, REQUEST)
    fixes = []
    for found in (each for each in settle(file) if each["severity"] <= 2):
        context = {"diagnostics": [found], "only": ["quickfix"]}
        offer = partial(ask, "textDocument/codeAction", range=found["range"], context=context)
        if not all(action["title"].startswith("Ignore") for action in offer()):
            fixes.append(after_edits(offer, 3))
    if fixes:
        show("Verified fixes, of each warning that has one", [statistics.median(each) for each in fixes], FIX)


def names_in_use(file: Open) -> list[Json]:
    """A seeded sample, from the lines that the preprocessor leaves in."""
    inactive = {each["start"]["line"] for each in file.client.ask("lanewise/status", file.path)["inactive"]}
    fragment, lines = Fragment(file.source), SourceFile("", file.source)
    starts = (lines.position(fragment.extent(at)[0]) for at, token in enumerate(fragment.tokens) if is_name(token))
    found = [{"line": line - 1, "character": column - 1} for line, column in starts if line - 1 not in inactive]
    return random.Random(0).sample([each for each in found if each["line"]], HOVERS)


def check(case: Checked) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(case.path)
        if case.settings:
            path = shutil.copytree(path, Path(folder) / path.name)
            (path / "lanewise.toml").write_text(case.settings)
        peer_name, times = speed.check([str(path), *case.options.split()], case.rounds)
    row("`check`, with no cache", path, times["`check`"], peer_name, times["peer"], case.goal)


def memory(cases: Sequence[Edited]) -> None:
    with ExitStack() as stack:
        paths = [stack.enter_context(copied(case))[0] for case in cases]
        small = [*(HERE.parent / "examples").iterdir(), *HERE.iterdir()]
        paths += sorted(each for each in small if each.suffix in (".comp", ".cu", ".hlsl"))
        print()
        speed.memory(paths[:OPEN_FILES], MEMORY_EDITS)


def row(work: str, path: Path, ours: list[float], peer_name: str, peer: list[float], goal: float | None = None) -> None:
    (middle, high), theirs = speed.summary(ours), statistics.median(peer)
    cells = work, path.name, f"{middle:,.1f}", f"{high:,.1f}", peer_name, f"{theirs:,.0f}"
    print(f"| {' | '.join(cells)} | {middle / theirs:.2f} | {high / theirs:.2f} | {goal or ''} |", flush=True)


if __name__ == "__main__":
    main()
