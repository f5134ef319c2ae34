"""Fills a macro's body with its arguments: parameters, `#`, `##` and `__VA_OPT__`."""

from collections.abc import Callable

from lanewise.source import limits
from lanewise.source.macros import Call, Token, written_tokens
from lanewise.source.tokenizer import Fragment

_NOTHING = ""  # The text of the token that stands for an empty argument until pasting is over.


def substitute(
    call: Call, arguments: list[list[Token]], expand: Callable[[list[Token]], list[Token]], budget: limits.Budget
) -> list[Token]:
    """The call's replacement, still to be scanned for further macros."""
    body = written_tokens(call.macro.segment, call.macro.body_start, call)
    budget.spend(len(body))
    if call.macro.plain:
        return body
    filled = _Substitution(call, arguments, expand, budget).fill(body)
    spaced = False
    for token in filled:
        token.spaced |= spaced
        spaced = token.spaced and token.text == _NOTHING
    return [token for token in filled if token.text != _NOTHING]


def spell(tokens: list[Token]) -> str:
    return "".join(f" {token.text}" if token.spaced else token.text for token in tokens).strip()


class _Substitution:
    def __init__(
        self,
        call: Call,
        arguments: list[list[Token]],
        expand: Callable[[list[Token]], list[Token]],
        budget: limits.Budget,
    ) -> None:
        parameters = call.macro.parameters or ()
        self._takes_arguments = call.macro.parameters is not None
        self._rest = parameters[-1] if call.macro.variadic else None
        self._written = dict(zip(parameters, arguments, strict=True))
        self._expanded: dict[str, list[Token]] = {}
        self._expand = expand
        self._budget = budget

    def fill(self, body: list[Token], within_option: bool = False) -> list[Token]:
        filled: list[Token] = []
        index = 0
        while index < len(body):
            pasted = body[index].text == "##" and bool(filled) and index + 1 < len(body)
            index += pasted
            first = body[index]
            operand, index = self._operand(body, index, pasted, within_option)
            if not pasted:
                filled += operand
            elif first.text == self._rest and filled[-1].text == ",":  # GNU C's `, ## __VA_ARGS__`.
                filled[-1:] = [filled[-1], *operand] if self._written[first.text] else []
            else:
                filled[-1:] = [*self._paste(filled[-1], operand[0]), *operand[1:]]
        return filled

    def _operand(self, body: list[Token], index: int, pasted: bool, within_option: bool) -> tuple[list[Token], int]:
        """What the body's next item stands for, never empty, and where that item ends."""
        first = body[index]
        quoted = first.text == "#" and self._takes_arguments and index + 1 < len(body)
        token = body[index + quoted]
        end = index + quoted + 1
        if token.text in self._written:
            as_written = quoted or pasted or (end < len(body) and body[end].text == "##")
            tokens = self._in_place_of(token, self._written[token.text] if as_written else self._value(token.text))
        elif token.text == "__VA_OPT__" and self._rest and not within_option and (close := _closing(body, end)):
            tokens = self.fill(body[end + 1 : close], within_option=True) if self._value(self._rest) else []
            end = close + 1
        else:
            return [first], index + 1
        if quoted:
            return [self._made(first, _quote(tokens))], end
        if not tokens:
            return [self._made(first, _NOTHING)], end
        tokens[0].spaced |= first.spaced
        return tokens, end

    def _value(self, parameter: str) -> list[Token]:
        if parameter not in self._expanded:
            self._expanded[parameter] = self._expand(self._written[parameter])
        return self._expanded[parameter]

    def _in_place_of(self, parameter: Token, argument: list[Token]) -> list[Token]:
        self._budget.spend(len(argument))
        segment, index, call = parameter.segment, parameter.index, parameter.call
        return [Token(token.text, token.spaced, segment, index, call, token, token.painted) for token in argument]

    def _paste(self, left: Token, right: Token) -> list[Token]:
        if right.text == _NOTHING:
            return [left]
        if left.text == _NOTHING:
            right.spaced = left.spaced
            return [right]
        text = left.text + right.text
        if text.isidentifier() or Fragment(text).tokens == [text]:
            return [self._made(left, text)]
        return [left, right]  # They make no single token. Shader compilers leave them side by side.

    def _made(self, place: Token, text: str) -> Token:
        if len(text) > limits.TOKEN_CHARACTERS:
            raise limits.LimitExceeded(
                f"a macro makes a token past the limit of {limits.TOKEN_CHARACTERS:,} characters"
            )
        self._budget.spend(len(text) // 16)
        return Token(text, place.spaced, place.segment, place.index, place.call, made=True)


def _quote(tokens: list[Token]) -> str:
    def escaped(text: str) -> str:
        return text.replace("\\", "\\\\").replace('"', '\\"') if text.endswith(("'", '"')) else text

    return '"' + "".join(" " * token.spaced + escaped(token.text) for token in tokens).strip() + '"'


def _closing(body: list[Token], opening: int) -> int | None:
    depth = 0
    for index in range(opening, len(body)):
        depth += (body[index].text == "(") - (body[index].text == ")")
        if depth <= 0:
            return index if index > opening else None
    return None
