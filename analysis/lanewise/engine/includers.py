"""Finds a file that includes a header, since a header can rarely be analysed by itself."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice

from lanewise.config.errors import ConfigError
from lanewise.config.settings import Settings
from lanewise.frontends.dispatch import HEADER_SUFFIXES, SUFFIXES
from lanewise.source.files import FileStore, UnreadableFile
from lanewise.source.paths import folders_upwards, identity, imported_file
from lanewise.source.preprocessor import preprocess
from lanewise.source.spans import SourceFile

MAX_ENTRIES = 20_000  # Of folders, in one search.
MAX_CANDIDATES = 8
TOOL_FOLDERS = frozenset({".git", ".hg", ".svn", ".jj", ".venv", ".tox", "node_modules", "site-packages"})
INCLUDED_NAME = re.compile(r'#[ \t]*include[ \t]*["<](?:[^">\n]*[/\\])?([^">\n/\\]+)[">]')
IMPORTED_NAME = re.compile(r'\b(?:import|__include)\s+"?(?:[\w./-]*?[./])??([\w-]+)(?:\.slang)?"?\s*;')
_IMPORT_DIRECTIVE = re.compile(r"#[ \t]*import[ \t]+(\w+)")
HOST_SOURCES = frozenset({".c", ".cc", ".cpp", ".cxx", ".hh", ".hxx", ".m", ".mm"})
PLAIN_HEADERS = frozenset({".h", ".hpp", ".inc", ".inl"})
# Shader projects give headers the same endings as the files that include them.
SHADER_LANGUAGES = ("glsl", "hlsl", "slang", "wgsl")
ENTRY_MARK = re.compile(
    r"@compute\b|#[ \t]*(?:version|pragma[ \t]+kernel)\b|main\s*\(|\[\s*(?i:numthreads|shader)\s*\("
)


def is_header(file: SourceFile) -> bool:
    suffix = os.path.splitext(file.path)[1].lower()
    if suffix in HEADER_SUFFIXES or suffix in PLAIN_HEADERS:
        return True
    return SUFFIXES.get(suffix) in SHADER_LANGUAGES and not ENTRY_MARK.search(file.text)


def find_includer(header: str, files: FileStore, settings_of: Callable[[str], list[Settings]], root: str) -> str | None:
    """The nearest entry file, no higher than `root`, whose preprocessing really reads the header."""
    candidates = islice(_candidates(header, files, root), MAX_CANDIDATES)
    return next((path for path in candidates if _reads(path, header, files, settings_of)), None)


def _candidates(header: str, files: FileStore, root: str) -> Iterator[str]:
    """Entry files that mention the header's name, or that of a file which does."""
    wanted = {os.path.basename(header)}
    waiting: dict[str, list[str]] = {}  # The files seen so far, by each name that they include.
    found = {header}
    scratch = FileStore()  # What is only searched is not worth keeping.
    scratch.overlay = files.overlay
    for path in islice(nearest_first(os.path.dirname(header), root), MAX_ENTRIES):
        names = set() if path.lower().endswith(tuple(HOST_SOURCES)) else included_names(path, scratch)[0]
        for name in names:
            waiting.setdefault(name, []).append(path)
        includers = [path] if names & wanted else []
        while includers:
            includer = includers.pop(0)
            if includer in found:
                continue
            found.add(includer)
            wanted.add(os.path.basename(includer))
            includers += waiting.get(os.path.basename(includer), ())
            if not is_header(scratch.read(includer)):
                yield includer


def nearest_first(start: str, root: str) -> Iterator[str]:
    searched = None
    for top in folders_upwards(start):
        for folder, folders, names in os.walk(top):
            ours = (name for name in folders if name[0] != "." and name not in TOOL_FOLDERS)
            folders[:] = sorted(name for name in ours if os.path.join(folder, name) != searched)
            yield folder
            yield from (os.path.join(folder, name) for name in sorted(names))
        if not top.startswith(os.path.join(root, "")):
            return
        searched = top


def included_names(path: str, files: FileStore) -> tuple[set[str], int]:
    """The names of the files and modules that a source file mentions, and its length."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in SUFFIXES and suffix not in PLAIN_HEADERS and suffix not in HOST_SOURCES:
        return set(), 0
    try:
        text = files.read(path).text
    except UnreadableFile:
        return set(), 0
    modules = IMPORTED_NAME.findall(text) if SUFFIXES.get(suffix) == "slang" else ()
    return {*INCLUDED_NAME.findall(text), *modules, *imported_files(path, text)}, len(text)


def imported_files(path: str, text: str) -> list[str]:
    return [imported_file(name, path) for name in _IMPORT_DIRECTIVE.findall(text)]


def _reads(path: str, header: str, files: FileStore, settings_of: Callable[[str], list[Settings]]) -> bool:
    try:
        expansions = (
            preprocess(files.read(path), files, defines=s.defines, include_dirs=s.include_dirs, prelude=s.prelude)
            for s in settings_of(path)
        )
        return any(
            identity(source.path) == identity(header) for expansion in expansions for source in expansion.sources
        )
    except (ConfigError, UnreadableFile):
        return False
