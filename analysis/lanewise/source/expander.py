"""Finds macro calls, replaces them, and scans the replacement again, as the C standard has it."""

from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from lanewise.source import limits
from lanewise.source.macros import Call, Macro, Token
from lanewise.source.source_map import shown_span
from lanewise.source.spans import Span
from lanewise.source.substitution import substitute

BUILT_IN = {"__LINE__": "", "__FILE__": "", "__COUNTER__": "", "_Pragma(text)": ""}
_CALL_COST = 8  # In tokens.
_COMPUTED = frozenset({"__LINE__", "__FILE__", "__COUNTER__", "_Pragma"})

# Gives the next token of the file once a call has run off the end of what is being expanded. Its argument says
# whether that token may lie beyond a directive, and None comes back if there is none.
Reader = Callable[[bool], Token | None]


class Expander:
    def __init__(
        self,
        macros: dict[str, Macro],
        budget: limits.Budget,
        complain: Callable[[str, Span], None],
        pragma: Callable[[str, Span], None],
    ) -> None:
        self._macros = macros
        self._budget = budget
        self._on_complaint = complain
        self._pragma = pragma
        self._active: set[str] = set()  # Macros whose replacement is being scanned.
        self._nesting = 0
        self._counter = count()
        self.met: set[str] = set()  # The words of every replacement.
        self.is_repeatable = True  # False: a call has done more than to replace words, or has depended on its place.

    def expand(self, tokens: list[Token], read: Reader | None = None, in_condition: bool = False) -> list[Token]:
        macros, active = self._macros, self._active
        output: list[Token] = []
        # The next token is last. A macro's name marks the end of its replacement.
        pending: list[Token | str] = [*reversed(tokens)]
        spaced = False
        while pending:
            token = pending.pop()
            if isinstance(token, str):
                active.discard(token)
                continue
            token.spaced |= spaced
            macro = macros.get(token.text)
            if macro and not token.painted and not (in_condition and _is_tested(output)):
                if macro.name in active:
                    token.painted = True
                elif (replacement := self._replace(macro, token, pending, read)) is not None:
                    if replacement:
                        replacement[0].spaced = False
                    spaced = token.spaced
                    active.add(macro.name)
                    pending.append(macro.name)
                    pending += reversed(replacement)
                    continue
            spaced = False
            output.append(token)
        return output

    def _replace(
        self, macro: Macro, name: Token, pending: list[Token | str], read: Reader | None
    ) -> list[Token] | None:
        """Takes the call's arguments off `pending`. None: this is no call."""
        self._budget.spend(_CALL_COST)
        arguments: list[list[Token]] = []
        last = name
        if macro.parameters is not None:
            taken = self._take_brackets(macro, name, pending, read)
            if taken is None:
                return None
            arguments, last = _split_arguments(macro, taken), taken[-1]
            if len(arguments) != len(macro.parameters):
                message = f"`{macro.name}` takes {len(macro.parameters)} argument(s) but is given {len(arguments)}"
                self._complain(message, shown_span(name))
                pending += reversed(taken)
                name.painted = True
                return None
        call = Call(macro, name, last)
        if macro.name in _COMPUTED and macro.origin == "predefined":
            return self._compute(call, arguments)
        replacement = substitute(call, arguments, self._expand_argument, self._budget)
        self.met.update([token.text for token in replacement])
        return replacement

    def _complain(self, message: str, span: Span) -> None:
        self.is_repeatable = False
        self._on_complaint(message, span)

    def _take_brackets(
        self, macro: Macro, name: Token, pending: list[Token | str], read: Reader | None
    ) -> list[Token] | None:
        taken: list[Token] = []
        depth = 0
        while token := pending.pop() if pending else read and read(depth > 0):
            if isinstance(token, str):
                self._active.discard(token)
                continue
            taken.append(token)
            if depth == 0 and token.text != "(":
                break
            token.painted |= token.text in self._active
            depth += (token.text == "(") - (token.text == ")")
            if depth == 0:
                self._budget.spend(len(taken))
                return taken
        if depth:
            self._complain(f"the call of `{macro.name}` lacks a closing bracket", shown_span(name))
            name.painted = True
        self._budget.spend(len(taken))
        pending += reversed(taken)
        return None

    def _expand_argument(self, tokens: list[Token]) -> list[Token]:
        if not any(token.text in self._macros for token in tokens):
            return tokens
        if self._nesting >= limits.MACRO_NESTING:
            raise limits.LimitExceeded(f"macro calls are nested past the limit of {limits.MACRO_NESTING}")
        self._nesting += 1
        expanded = self.expand([replace(token) for token in tokens])  # `#` may yet need them as they were.
        self._nesting -= 1
        return expanded

    def _compute(self, call: Call, arguments: list[list[Token]]) -> list[Token]:
        place, self.is_repeatable = shown_span(call.name), False
        match call.macro.name:
            case "__LINE__":
                text = str(place.line)
            case "__FILE__":
                text = '"' + place.file.path.replace("\\", "\\\\").replace('"', '\\"') + '"'
            case "__COUNTER__":
                text = str(next(self._counter))
            case _:
                literal = "".join(token.text for token in self._expand_argument(arguments[0]))
                self._pragma(literal[1:-1].replace('\\"', '"'), place)
                return []
        return [Token(text, False, call.macro.segment, 0, call, made=True)]


def _split_arguments(macro: Macro, bracketed: list[Token]) -> list[list[Token]]:
    wanted = len(macro.parameters or ())
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in bracketed[1:-1]:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and depth == 0 and not (macro.variadic and len(arguments) == wanted):
            arguments.append([])
        else:
            token.spaced &= bool(arguments[-1])
            arguments[-1].append(token)
    if macro.variadic and len(arguments) == wanted - 1:
        return [*arguments, []]
    return [] if wanted == 0 and arguments == [[]] else arguments


def _is_tested(before: list[Token]) -> bool:
    """Whether the next token is the operand of `defined`."""
    texts = [token.text for token in before[-2:]]
    return texts[-1:] == ["defined"] or texts == ["defined", "("]
