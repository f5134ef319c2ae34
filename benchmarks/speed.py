"""Times lanewise beside its peers, taking turns in one run.

python benchmarks/speed.py edit FILE [TWIN] [--edit OLD NEW...] [--rounds N] [settings as for check]
python benchmarks/speed.py kernel FILE --edit RIGHT WRONG [--rounds N]
python benchmarks/speed.py check PATH... [--rounds N] [--arch 90a] [settings]
python benchmarks/speed.py formats [PATH...] [--rounds N] [settings]
python benchmarks/speed.py memory FILE... [--rounds N]
python benchmarks/speed.py scale

A TWIN, such as the same kernel in another language, is edited in place of running a compiler.
For a kernel with `wgmma`, give `check` the peer's --arch 90a. nvcc takes further options from NVCC_APPEND_FLAGS.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count, cycle
from pathlib import Path

import psutil
import tomli_w

import peers
import scaling
from lanewise.config.description import ELEMENTS, Shape
from lanewise.config.resolver import Resolver
from lanewise.config.settings import Settings
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore
from lanewise_server.cli.arguments import parse
from lanewise_server.cli.discovery import Discovery
from lanewise_server.cli.overrides import overrides_from
from lsp_client import SERVER, Client

# About the time between keystrokes. Servers do their housekeeping in it.
PAUSE_SECONDS = 0.15
IDLE_SECONDS = 2.5


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("work", choices=("edit", "kernel", "check", "formats", "memory", "scale"))
    parser.add_argument("--edit", nargs="+", default=[], metavar="TEXT", help="replace the first text by each in turn")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--arch", default="90", help="what nvcc compiles for")
    own, rest = parser.parse_known_args()
    builds = builds_of(rest)
    paths = list(builds)
    if own.work == "edit":
        edit(paths[0], builds[paths[0]][0], own.edit, own.rounds or 40, *paths[1:2])
    elif own.work == "kernel":
        right, wrong = own.edit
        kernel(paths[0], right, wrong, own.rounds or 20)
    elif own.work == "check":
        peer_name, times = check(rest, own.rounds or 7, own.arch)
        report(times, peer_name, times.pop("peer"))
    elif own.work == "formats":
        with tempfile.TemporaryDirectory() as folder:
            formats(
                rest if paths else [*rest, scaling.written(scaling.conflicting_files(20, 10), folder)], own.rounds or 5
            )
    elif own.work == "memory":
        memory(paths, own.rounds or 2000)
    else:
        scaling.main()


def builds_of(words: list[str]) -> dict[Path, list[Settings]]:
    """Of each file that `check` would read, given these arguments."""
    arguments = parse(["check", *words])
    resolver, overrides = Resolver(FileStore(), RULE_NAMES), overrides_from(arguments)
    named = [Path(path).resolve() for path in arguments.paths]
    paths = (each for path in named for each in (Discovery(resolver).walk(str(path)) if path.is_dir() else [path]))
    return {Path(path): resolver.resolve(str(path), overrides).settings for path in paths}


def peer_of(
    original: Path, copy: Path, settings: Settings, texts: Sequence[str], stack: ExitStack
) -> tuple[str, Callable[[], object]]:
    """Its name, and what makes it take the file once. clangd gets the edits; a compiler starts anew."""
    if copy.suffix == ".cu":
        return "clangd", typist(stack.enter_context(clangd(copy, settings)), copy, texts)
    command = peers.compiler(original, settings)
    compile_once = partial(subprocess.run, command, capture_output=True)
    if compile_once().returncode:
        print(f"The peer rejects {original.name}, so its time is that of a failure.", file=sys.stderr)
    return Path(command[0]).name, compile_once


def edit(original: Path, settings: Settings, texts: list[str], rounds: int, twin: Path | None = None) -> None:
    with ExitStack() as stack:
        path = project_for(original, settings, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        client = stack.enter_context(Client([path.parent], {"textDocument": {"codeAction": {}}}))
        work = {"Edit to diagnostics": typist(client, path, texts)}
        if twin is not None:
            other = stack.enter_context(Client([twin.parent], {"textDocument": {"codeAction": {}}}))
            work[twin.name] = typist(other, twin, texts)
        elif path.suffix not in peers.LACKING:
            work.update([peer_of(original, path, settings, texts, stack)])
        times = take_turns(work, rounds)
        peer_name = "".join(list(work)[1:])
        peer = times.pop(peer_name, [])
        whole = {"Edit to the end of all runs": partial(edit_and_pull, work["Edit to diagnostics"], client, path)}
        times |= take_turns(whole, rounds)
        requests = queries(client, path)
        for _ in range(min(rounds, 9)):
            # An edit before each, so that no answer is a kept one.
            for name, request in requests.items():
                edit_and_pull(work["Edit to diagnostics"], client, path)
                times.setdefault(name, []).extend(take_turns({name: request}, 1)[name])
            if infer := requests.get("Inferred formula"):
                edit_and_pull(work["Edit to diagnostics"], client, path)
                client.begin(*infer.args)
                times.setdefault("Edit during inference", []).extend(
                    take_turns({"": work["Edit to diagnostics"]}, 1)[""]
                )
            if hover := requests.get("Hover on an access"):
                work["Edit to diagnostics"]()
                times.setdefault("Hover while the rest runs", []).append(timed(hover))
                edit_and_pull(work["Edit to diagnostics"], client, path)
                time.sleep(IDLE_SECONDS)
                times.setdefault("Hover after a pause", []).append(timed(hover))
    report(times, peer_name, peer)


def kernel(path: Path, right: str, wrong: str, rounds: int) -> None:
    """Breaks and mends one kernel of a large file, under its own lanewise.toml, until its one error comes or goes."""
    source = path.read_bytes().decode()
    if right not in source:
        raise SystemExit(f"{path.name} does not contain {right!r}")

    with Client([path.parent]) as client:
        client.open(path)
        numbers, times = count(), dict[str, list[float]]()

        def type_once() -> None:
            is_wrong = (number := next(numbers)) % 2 == 0
            client.change(path, source.replace(right, (wrong if is_wrong else right) + " " * number, 1))
            client.diagnostics(path, lambda found: any(each["severity"] == 1 for each in found) == is_wrong)

        for pause in (PAUSE_SECONDS, IDLE_SECONDS):
            for _ in range(rounds // 2 * 2):
                time.sleep(pause)
                name, began = f"An edit {pause} s after the last diagnostics", cpu_milliseconds(client)
                times.setdefault(name, []).append(timed(type_once))
                times.setdefault(f"{name}, in the server's CPU time", []).append(cpu_milliseconds(client) - began)
    report(times)


def edit_and_pull(type_once: Callable[[], object], client: Client, path: Path) -> None:
    type_once()
    client.ask("textDocument/diagnostic", path)


def project_for(original: Path, settings: Settings, folder: Path) -> Path:
    """A copy of the file, beside a lanewise.toml that holds its settings."""
    description = settings.description
    document = {
        "language": settings.language,
        "defines": settings.defines,
        "include-dirs": [str(original.parent), *settings.include_dirs],
        "prelude": settings.prelude,
        "set": settings.values,
        "assume": settings.assume,
        "target": settings.target and settings.target.name,
        "workgroup-size": settings.workgroup_size,
        "subgroup-size": settings.subgroup_size,
        "dynamic-shared-bytes": settings.dynamic_shared_bytes,
        "grid": description.grid and description.grid.sizes,
        "shape": {shape.name: written(shape) for shape in description.shapes},
        "computes": description.computes and description.computes.equation.text,
    }
    (folder / "lanewise.toml").write_text(tomli_w.dumps({key: value for key, value in document.items() if value}))
    (folder / original.name).write_bytes(original.read_bytes())
    return folder / original.name


def written(shape: Shape) -> str:
    sides = (f"{size}@{pitch}" if pitch else size for size, pitch in zip(shape.sizes, shape.pitches, strict=True))
    return ",".join(sides) + "".join(f":{name}" for name, each in ELEMENTS.items() if each == shape.element)


def clangd(path: Path, settings: Settings) -> Client:
    options = {"fallbackFlags": peers.clangd_flags(settings)}
    return Client([path.parent], options=options, command=(peers.program("clangd"), "--log=error"))


def typist(client: Client, path: Path, texts: Sequence[str]) -> Callable[[], object]:
    """Opens the file. Each call makes an edit that gives a text never seen before, and waits for its diagnostics."""
    source = path.read_bytes().decode()
    if texts and texts[0] not in source:
        raise SystemExit(f"{path.name} does not contain {texts[0]!r}")
    variants = cycle([source.replace(texts[0], text, 1) for text in (*texts[1:], texts[0])] if texts else [source])
    numbers, comment = count(), ";" if path.suffix == ".spvasm" else "//"
    client.open(path)
    client.diagnostics(path)

    def type_once() -> object:
        client.change(path, f"{next(variants)}\n{comment} {next(numbers)}\n")
        return client.diagnostics(path)

    return type_once


def queries(client: Client, path: Path) -> dict[str, Callable[[], object]]:
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": path.read_bytes().count(b"\n"), "character": 0}}
    work: dict[str, Callable[[], object]] = {
        "Inlay hints": lambda: client.ask("textDocument/inlayHint", path, range=whole),
        "Code lenses": lambda: client.ask("textDocument/codeLens", path),
        "Document symbols": lambda: client.ask("textDocument/documentSymbol", path),
    }
    for lens in [each for each in work["Code lenses"]() if "data" in each][:1]:
        unresolved = {"range": lens["range"], "data": lens["data"]}
        work["Inferred formula"] = partial(client.request, "codeLens/resolve", unresolved)
    inspected = subprocess.run([SERVER[0], "inspect", "--output-format", "json", path], capture_output=True).stdout
    if accesses := [each for each in json.loads(inspected)["accesses"] if Path(each["path"]).name == path.name]:
        access = accesses[len(accesses) // 2]
        place = {"line": access["end_line"] - 1, "character": access["end_column"] - 2}
        work["Hover on an access"] = lambda: client.ask("textDocument/hover", path, position=place)
    for found in sorted(client.diagnostics(path), key=lambda each: each["severity"])[:1]:
        context = {"diagnostics": [found], "only": ["quickfix"]}
        work[f"Fixes for {found['code']}"] = lambda found=found, context=context: client.ask(
            "textDocument/codeAction", path, range=found["range"], context=context
        )
    return work


def check(words: list[str], rounds: int, arch: str = "90") -> tuple[str, dict[str, list[float]]]:
    """The peer's name, and the times of both sides."""
    builds, jobs = builds_of(words), parse(["check", *words]).jobs or os.cpu_count()
    commands = [peers.compiler(path, settings, arch) for path, variants in builds.items() for settings in variants]

    def compile_all() -> int:
        with ThreadPoolExecutor(jobs) as pool:
            return sum(
                pool.map(lambda command: bool(subprocess.run(command, capture_output=True).returncode), commands)
            )

    ours = [SERVER[0], "check", "--no-cache", *words]
    print(f"{len(commands)} builds on {jobs} cores; the peer rejects {compile_all()}", file=sys.stderr)
    times = take_turns({"`check`": lambda: subprocess.run(ours, capture_output=True), "peer": compile_all}, rounds)
    return Path(commands[0][0]).name, times


def formats(words: list[str], rounds: int) -> None:
    """Each output format beside `concise`, which verifies no fix. With no path, on a folder with 200 findings."""
    commands = {
        name: [SERVER[0], "check", "--no-cache", "--output-format", name, *words]
        for name in ("full", "json", "concise")
    }
    times = take_turns(
        {name: partial(subprocess.run, each, capture_output=True) for name, each in commands.items()}, rounds
    )
    report(times, "concise", times.pop("concise"))


def memory(paths: list[Path], edits: int) -> None:
    print("| Server | Edits | Resident MB |\n|---|---:|---:|")
    with Client(sorted({path.parent for path in paths})) as client:
        typists = cycle([typist(client, path, []) for path in paths])
        for number in range(1, edits + 1):
            next(typists)()
            if number in (edits // 10, edits // 2, edits):
                time.sleep(1)
                print(f"| lanewise, {len(paths)} files | {number} | {resident_megabytes(client):.0f} |", flush=True)
    for path in [path for path in paths if path.suffix == ".cu"][:1]:
        with clangd(path, builds_of([str(path)])[path][0]) as peer:
            take_turns({"": typist(peer, path, [])}, 20)
            print(f"| clangd, {path.name} | 20 | {resident_megabytes(peer):.0f} |")


def resident_megabytes(client: Client) -> float:
    server = psutil.Process(client.process.pid)
    return float(sum(process.memory_info().rss for process in (server, *server.children(recursive=True))) / 1e6)


def cpu_milliseconds(client: Client) -> float:
    server = psutil.Process(client.process.pid)
    return float(1000 * sum(sum(process.cpu_times()[:2]) for process in (server, *server.children(recursive=True))))


def take_turns(work: dict[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, do in work.items():
            time.sleep(PAUSE_SECONDS)
            times[name].append(timed(do))
    return times


def timed(do: Callable[[], object]) -> float:
    began = time.perf_counter()
    do()
    return 1000 * (time.perf_counter() - began)


def summary(samples: Sequence[float]) -> tuple[float, float]:
    """The median, and the 95th percentile."""
    return statistics.median(samples), sorted(samples)[round(0.95 * (len(samples) - 1))]


def report(times: dict[str, list[float]], peer_name: str = "", peer: Sequence[float] = ()) -> None:
    print("| Work | Median ms | 95th percentile | Median / peer's | 95th / peer's median |\n|---|" + "---:|" * 4)
    for name, samples in (*times.items(), *[(peer_name, peer)] * bool(peer)):
        middle, high = summary(samples)
        ratios = " | ".join(f"{each / statistics.median(peer):.2f}" if peer else "" for each in (middle, high))
        print(f"| {name} | {middle:.1f} | {high:.1f} | {ratios} |")


if __name__ == "__main__":
    main()
