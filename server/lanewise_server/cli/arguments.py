"""The command line's grammar."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

import lanewise_server

LANGUAGES = ("glsl", "hlsl", "slang", "wgsl", "metal", "cuda", "hip", "ptx", "spirv")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lanewise",
        description="Finds overruns, races and bank conflicts in GPU kernels, without a GPU.",
        epilog="Exit status: 0 if clean, 1 for findings, 2 for bad usage or a failure of lanewise.",
    )
    parser.add_argument("-V", "--version", action="version", version=f"lanewise {lanewise_server.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    subparsers: dict[str, argparse.ArgumentParser] = {}
    for name, summary, add_options in (
        ("check", "report faults and costs", _check),
        ("inspect", "show which bytes each lane touches, for each memory access", _inspect),
        ("rule", "list the rules, or explain one", _rule),
        ("init", "write a lanewise.toml that lists what the kernels need to be told", _init),
        ("target", "list the targets, or make a device file from the output of vulkaninfo", _target),
        ("schema", "print the JSON schema of lanewise.toml", lambda parser: None),
        ("server", "run the language server on standard input and output", _server),
    ):
        subparsers[name] = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in words[:1]:
            add_options(subparsers[name])
    if words and words[0] in subparsers:  # Only a command's own parser lets options stand between paths.
        return subparsers[words[0]].parse_intermixed_args(words[1:], argparse.Namespace(command=words[0]))
    return parser.parse_args(words)


def wants_compiling(arguments: argparse.Namespace) -> bool:
    return bool(arguments.compile or arguments.compiler or arguments.compiler_flags)


def _check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders, or - for standard input (default: .)")
    add("--output-format", choices=("full", "concise", "json", "sarif", "github", "gitlab"), default="full")
    add("--select", **_RULES, help="report only these rules")
    add("--ignore", **_RULES, help="do not report these rules")
    add("--fail-on", choices=("error", "warning", "hint"), help="the lowest severity that fails (default: error)")
    add("--fix", action="store_true", help="apply the safe fixes")
    add(
        "--unsafe-fixes",
        action="store_true",
        help="with --fix or --diff: also those that guess at intent, or that are not proved for every build",
    )
    add("--diff", action="store_true", help="print what --fix would change, and change nothing")
    add("--baseline", metavar="FILE", help="leave out the findings recorded in this file")
    add("--update-baseline", action="store_true", help="record the present findings in the baseline file")
    add("--stdin-filename", metavar="PATH", help="read standard input as if it were this file")
    add("--exclude", action="append", default=[], metavar="PATTERN", help="leave out files, as in .gitignore")
    add("--allow-empty", action="store_true", help="pass even if there is no file to check")
    add("-j", "--jobs", type=_positive, metavar="N", help="processes that check at once (default: one a core)")
    _compiling(parser)
    _settings(parser)


def _compiling(parser: argparse.ArgumentParser) -> None:
    add, folder = parser.add_argument, os.environ.get("LANEWISE_CACHE_DIR")
    add("--cache-dir", default=folder, metavar="DIR", help="where results are kept (default: the user's cache folder)")
    add("--no-cache", action="store_true", help="reuse nothing, and keep nothing but the PTX that findings point to")
    add("--compile", action="store_true", help="run nvcc or clang on each CUDA file, and check the PTX that it makes")
    add("--compiler", metavar="PROGRAM", help="--compile with this one (default: nvcc on PATH, or else clang)")
    add(
        "--compiler-flag",
        action="append",
        default=[],
        dest="compiler_flags",
        metavar="FLAG",
        help="--compile with this flag too, as in --compiler-flag=-std=c++20; may be repeated",
    )


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("place", metavar="FILE[:LINE[:COLUMN]]")
    parser.add_argument("--output-format", choices=("text", "json", "html"), default="text")
    parser.set_defaults(jobs=None)
    _compiling(parser)
    _settings(parser)


def _rule(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME")


def _init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", metavar="FOLDER")


def _target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from-vulkaninfo",
        metavar="FILE",
        help="print a device file for this output of `vulkaninfo --show-all`, or - for standard input",
    )


def _server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)  # Some editors always pass it.


def _settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("settings", "These win over lanewise.toml and compile_commands.json.").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("-D", **many, dest="defines", type=_definition, metavar="NAME[=VALUE]", help="define a macro")
    add("-I", **many, dest="include_dirs", metavar="DIR", help="search this folder for includes")
    add(
        "--set",
        **many,
        type=_assignment,
        metavar="NAME=VALUE",
        help="give a specialization constant (by name or id), template parameter, push constant or argument",
    )
    add("--assume", **many, metavar="CONDITION", help="a condition on the arguments that the host guarantees")
    add("--prelude", **many, metavar="FILE", help="read this file before the first line")
    add("--target", **many, metavar="NAME", help="a target or a device file; may be repeated")
    add("--workgroup-size", metavar="X[,Y[,Z]]", help="numbers, or expressions over template parameters and constants")
    add("--subgroup-size", **many, type=int, choices=(1, 2, 4, 8, 16, 32, 64, 128), metavar="N", help="may be repeated")
    add(
        "--dynamic-shared-bytes",
        metavar="N",
        help="the size of `extern __shared__` memory, or of Metal's `threadgroup` argument",
    )
    add("--grid", metavar="X[,Y[,Z]]", help="workgroups: expressions over arguments and constants, as sizes are")
    add(
        "--shape",
        **many,
        type=_assignment,
        metavar="NAME=SIZE[@PITCH],...[:TYPE]",
        help="a buffer's sizes, outermost first, and its element where it is declared as something wider",
    )
    add(
        "--tensor-map",
        **many,
        type=_assignment,
        metavar="NAME=SIZE,...:TYPE[:SWIZZLE][:nan]",
        help="the box of a map that the host encodes elsewhere, outermost first",
    )
    add("--cluster", metavar="X[,Y[,Z]]", help="blocks of a cluster, where the source does not give them")
    add("--computes", metavar="FORMULA", help='what the kernel must give, as "C[m,n] = A[m,k] * B[k,n]"')
    add("--language", type=str.lower, choices=LANGUAGES)
    add("--variant", metavar="SELECTOR", help="only these variants: a name, or as in 'matmul_*, COOPMAT=1, !small'")
    add("--kernel", **many, metavar="NAME", help="only this kernel, instantiation or glob; may be repeated")
    add("--pipelines", **many, metavar="FILE", help="a host's list of pipelines, in place of those in lanewise.toml")
    add("--config", metavar="FILE", help="use this file in place of the nearest lanewise.toml")


def _names(text: str) -> list[str]:
    if names := text.replace(",", " ").split():
        return names
    raise argparse.ArgumentTypeError("expected the name of a rule")


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.partition("(")[0].replace("$", "_").isidentifier():
        raise argparse.ArgumentTypeError(f"{name!r} is not the name of a macro")
    return name, value if equals else "1"


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _positive(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


_RULES: dict[str, Any] = {"action": "extend", "type": _names, "metavar": "RULE[,RULE...]"}
