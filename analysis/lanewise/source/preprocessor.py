"""The C preprocessor, as the C-like languages use it. It reports what it cannot do, and goes on."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress, count
from typing import TypeAlias

from lanewise.source import conditions, limits
from lanewise.source.expander import BUILT_IN, Expander
from lanewise.source.files import FileStore, FileTooLarge, UnreadableFile
from lanewise.source.known_calls import Calls
from lanewise.source.macros import (
    Macro,
    Malformed,
    Token,
    external_definition,
    operand_name,
    parse_definition,
    written_tokens,
)
from lanewise.source.outline import ALTERNATIVES, CODE, OPENERS, Segment
from lanewise.source.paths import identity, imported_file
from lanewise.source.source_map import Directive, Expansion, Include, Problem, ProblemKind
from lanewise.source.spans import SourceFile, Span
from lanewise.source.substitution import spell

__all__ = ["Directive", "Expansion", "Include", "Macro", "Problem", "preprocess"]

_OPERAND = 2  # The index of a directive's first token after `#` and its keyword.
_INCLUDE_COST = 50  # In tokens.
_HEADER = re.compile(r'"[^"]+"|<[^>]+>')
_IGNORED = frozenset({"", "endif", "line", "warning", "ident", "lang", "language"})

_external_definition = lru_cache(maxsize=4096)(external_definition)

# For a header that is left unread: the files that stand in for it. For any other, None.
BuiltIn: TypeAlias = Callable[[str], Sequence[SourceFile] | None]


def preprocess(
    file: SourceFile,
    files: FileStore,
    *,
    defines: Mapping[str, str] | None = None,
    include_dirs: Sequence[str] = (),
    include_roots: Mapping[str, str] | None = None,
    prelude: Sequence[str] = (),
    predefined: Mapping[str, str] | None = None,
    built_in: BuiltIn = lambda name: None,
    keeps_defines: bool = False,
) -> Expansion:
    """Expands a file. `predefined` are the compiler's macros, and `include_roots` folders by a header's prefix.

    `keeps_defines`: the source cannot define again what `defines` gives.
    """
    kept = frozenset(defines or () if keeps_defines else ())
    preprocessor = _Preprocessor(file, files, include_dirs, include_roots or {}, built_in, kept)
    preprocessor.define({**BUILT_IN, **(predefined or {})}, defines or {})
    return preprocessor.run(prelude)


class _Preprocessor:
    def __init__(
        self,
        file: SourceFile,
        files: FileStore,
        include_dirs: Sequence[str],
        include_roots: Mapping[str, str],
        built_in: BuiltIn,
        kept: frozenset[str],
    ) -> None:
        self._kept = kept
        self._files = files
        self._include_dirs = include_dirs
        self._include_roots = include_roots
        self._built_in = built_in
        self._output = Expansion(file)
        self._macros = self._output.macros
        self._budget = limits.Budget()
        self._expander = Expander(self._macros, self._budget, self._complain, self._pragma)
        self._calls = Calls(self._expander, self._macros, self._budget)
        self._open: list[SourceFile] = []  # The chain of includes.
        self._sources: dict[SourceFile, None] = {file: None}
        self._once: set[str] = set()
        self._pushed: dict[str, list[Macro | None]] = {}
        self._code: Iterator[Segment] = iter(())
        self._segment: Segment  # The code being read, and the index of its next token.
        self._position = 0
        self._top = self._place = Span(file, 0, len(file.text[:200].partition("\n")[0].rstrip()))

    def define(self, predefined: Mapping[str, str], defines: Mapping[str, str]) -> None:
        for origin, values in (("predefined", predefined), ("settings", defines)):
            for name, value in values.items():
                try:
                    macro = _external_definition(name, value, origin)
                except Malformed as error:
                    self._complain(f"cannot define `{name}`: {error}", self._top)
                else:
                    self._macros[macro.name] = macro

    def run(self, prelude: Sequence[str]) -> Expansion:
        output = self._output
        self._code = self._all_code(prelude)
        try:
            while self._advance():
                self._expand_code()
        except limits.LimitExceeded as error:
            self._report("limit", str(error), self._place)
        output.sources = [file for file in self._sources if file not in output.stand_ins]
        for macro in output.definitions:  # Include guards and defaults.
            if output.undefined_conditions.pop(macro.name, None):
                output.overridable.add(macro.name)
            output.undefined_values.pop(macro.name, None)
        return output

    def _advance(self) -> bool:
        segment = next(self._code, None)
        if segment is None:
            return False
        self._segment, self._position, self._place = segment, 0, segment.span
        self._budget.spend(len(segment.fragment.tokens))
        return True

    def _expand_code(self) -> None:
        """Copies the code between macro calls in bulk. A call's arguments may lead on into later segments."""
        segment = None
        while segment is not self._segment:
            segment = self._segment
            tokens = segment.fragment.tokens
            for index in compress(count(), map(self._macros.__contains__, tokens)):
                if index < self._position:
                    continue
                self._output.copy(segment, self._position, index)
                self._position = index + 1
                name = Token(tokens[index], False, segment, index)
                try:
                    if recalled := self._calls.recalled(segment, index):
                        result, self._position = recalled
                    else:
                        result = self._calls.expanded(name, self._read)
                except limits.LimitExceeded:
                    self._place = name.span
                    raise
                self._output.extend(result, name, self._position - 1 if segment is self._segment else None)
                if segment is not self._segment:
                    break
        self._output.copy(segment, self._position, len(tokens))

    def _read(self, past_directives: bool) -> Token | None:
        while self._position == len(self._segment.fragment.tokens):
            if not (past_directives and self._advance()):
                return None
        fragment, index = self._segment.fragment, self._position
        self._position += 1
        return Token(fragment.tokens[index], fragment.gaps[index] != "", self._segment, index)

    def _all_code(self, prelude: Sequence[str]) -> Iterator[Segment]:
        for path in prelude:
            yield from self._included_code(path, f'"{path}"', self._top)
        yield from self._active_code(self._output.file)

    def _active_code(self, file: SourceFile) -> Iterator[Segment]:
        """Obeys a file's directives, and yields the code that they leave in."""
        outline = self._files.outline(file)
        segments = outline.segments
        self._budget.spend(len(segments))
        for segment, message in outline.unbalanced:
            self._complain(message, segment.span)
        self._sources[file] = None
        self._open.append(file)
        index = 0
        while index < len(segments):
            segment = segments[index]
            keyword = segment.keyword
            if keyword == CODE:
                yield segment
            elif keyword in OPENERS or keyword in ALTERNATIVES:
                index = self._choose_branch(segments, index)
            elif keyword not in _IGNORED:
                self._place = segment.span
                try:
                    if keyword in ("include", "include_next", "import"):
                        yield from self._include(segment)
                    else:
                        self._obey(segment)
                except Malformed as error:
                    self._complain(str(error), segment.span)
            index += 1
        self._open.pop()

    def _choose_branch(self, segments: list[Segment], index: int) -> int:
        """The index of the directive after which reading goes on."""
        segment = segments[index]
        undecided = segment.keyword in OPENERS  # Otherwise the branch that was taken has just ended.
        while segment.keyword != "endif" and not (undecided and self._holds(segment)):
            index = segment.next_branch
            if index == len(segments):
                self._output.skip(segment, len(segment.span.file.text))
                break
            self._output.skip(segment, segments[index].span.start)
            segment = segments[index]
        return index

    def _holds(self, segment: Segment) -> bool:
        if segment.keyword == "else":
            return True
        self._place = segment.span
        try:
            verdict = self._evaluate(segment)
        except Malformed as error:
            self._complain(str(error), segment.span)
            return False
        for name in verdict.undefined:
            self._output.undefined_conditions.setdefault(name, segment.span)
        for name in verdict.undefined_values:
            self._output.undefined_values.setdefault(name, segment.span)
        return verdict.holds

    def _evaluate(self, segment: Segment) -> conditions.Verdict:
        tokens = segment.fragment.tokens
        self._budget.spend(len(tokens))
        # Most conditions name no macro at all, and then they always come out the same.
        constant = self._macros.keys().isdisjoint(tokens) and conditions.HAS_INCLUDE not in tokens
        if constant and isinstance(segment.parsed, conditions.Verdict):
            return segment.parsed
        if segment.keyword.endswith("def"):
            texts = ["!"] * segment.keyword.endswith("ndef") + ["defined", operand_name(segment)]
        elif constant:
            texts = tokens[_OPERAND:]
        else:
            texts = [token.text for token in self._expander.expand(written_tokens(segment, _OPERAND), None, True)]
        verdict = conditions.evaluate(texts, self._macros, lambda header: self._find(header) is not None)
        if constant:
            segment.parsed = verdict
        return verdict

    def _obey(self, segment: Segment) -> None:
        keyword = segment.keyword
        if keyword == "define":
            if not isinstance(segment.parsed, Macro):
                is_ours = segment.span.file in self._output.stand_ins
                segment.parsed = parse_definition(segment, "predefined" if is_ours else "source")
            if segment.parsed.origin == "source" and segment.parsed.name not in self._kept:
                self._macros[segment.parsed.name] = segment.parsed
                self._output.definitions.append(segment.parsed)
            else:
                self._macros.setdefault(segment.parsed.name, segment.parsed)
            return
        self._budget.spend(len(segment.fragment.tokens))
        text = spell(written_tokens(segment, _OPERAND))
        if keyword == "undef":
            self._macros.pop(operand_name(segment), None)
        elif keyword == "error":
            self._report("error", f"#error {text}".rstrip(), segment.span)
        elif keyword == "pragma":
            self._pragma(text, segment.span)
        elif keyword in ("version", "extension"):
            self._output.directives.append(Directive(keyword, text, len(self._output.tokens), segment.span))
            if keyword == "version":
                self.define({"__VERSION__": text.partition(" ")[0]}, {})
            elif (name := operand_name(segment)) != "all" and name not in self._macros:
                self.define({name: "1"}, {})  # A compiler defines the extensions it has, and it has this one.
        elif not keyword.isdigit():  # `# 12 "file"` is a line marker.
            raise Malformed(f"unknown directive #{keyword}")

    def _pragma(self, text: str, span: Span) -> None:
        name = text.partition('"')[2].partition('"')[0]
        if text == "once":
            self._once.add(identity(span.file.path))
        elif text.startswith("push_macro"):
            self._pushed.setdefault(name, []).append(self._macros.get(name))
        elif text.startswith("pop_macro") and self._pushed.get(name):
            self._macros.pop(name, None)
            if macro := self._pushed[name].pop():
                self._macros[name] = macro
        self._output.directives.append(Directive("pragma", text, len(self._output.tokens), span))

    def _include(self, segment: Segment) -> Iterator[Segment]:
        self._budget.spend(_INCLUDE_COST + len(segment.fragment.tokens))
        operand = written_tokens(segment, _OPERAND)
        written, is_import = spell(operand), segment.keyword == "import"
        if is_import and written.isidentifier():
            written = f'"{imported_file(written, segment.span.file.path)}"'
        match = _HEADER.match(written) or _HEADER.match(spell(self._expander.expand(operand)))
        if not match:
            raise Malformed(f'#{segment.keyword} needs a "file" or a <file>')
        header = match[0]
        stand_ins = self._built_in(header[1:-1])
        path = (
            None if stand_ins is not None else self._find(header, other_than_current=segment.keyword == "include_next")
        )
        self._output.includes.append(Include(header, segment.span, path))
        if path:
            yield from self._included_code(path, header, segment.span)
            self._once |= {identity(path)} if is_import else set()
        elif stand_ins is None:
            self._report("missing-include", f"cannot find {header}", segment.span, header)
        for file in stand_ins or ():
            if file not in self._output.stand_ins:
                self._output.stand_ins.append(file)
                yield from self._active_code(file)

    def _included_code(self, path: str, header: str, place: Span) -> Iterator[Segment]:
        if self._once and identity(path) in self._once:
            return
        if len(self._open) > limits.INCLUDE_DEPTH:
            raise limits.LimitExceeded(f"{header} passes the include depth limit of {limits.INCLUDE_DEPTH}")
        try:
            file = self._files.read(path)
        except UnreadableFile as error:
            kind: ProblemKind = "limit" if isinstance(error, FileTooLarge) else "unreadable-include"
            self._report(kind, f"cannot read {header}: {error.reason}", place, header)
            return
        yield from self._active_code(file)

    def _find(self, header: str, other_than_current: bool = False) -> str | None:
        name = header[1:-1].replace("\\", "/")
        folders = list(self._include_dirs)
        if header.startswith('"'):
            # glslang, dxc and MSVC also look beside the files that led here.
            own, *outer = (os.path.dirname(file.path) for file in reversed(self._open))
            folders = [own, *folders, *outer]
        paths: Iterable[str] = [os.path.normpath(os.path.join(folder, name)) for folder in folders]
        rooted = [
            (folder, name.removeprefix(prefix))
            for prefix, folder in self._include_roots.items()
            if name.startswith(prefix)
        ]
        paths = chain(paths, (os.path.normpath(os.path.join(*parts)) for parts in rooted))
        if header.startswith('"'):  # Code written on Windows need not spell a name in the right case.
            paths = chain(paths, (self._files.in_saved_case(folder, name) for folder in dict.fromkeys(folders)))
        passed_over = [file.path for file in self._open] if other_than_current else []
        return next((path for path in paths if self._files.exists(path) and path not in passed_over), None)

    def _complain(self, message: str, span: Span) -> None:
        self._report("bad-directive", message, span)

    def _report(self, kind: ProblemKind, message: str, span: Span, header: str = "") -> None:
        self._output.problems.append(Problem(kind, message, span, header))
