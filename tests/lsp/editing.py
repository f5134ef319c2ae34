"""Edits of the kinds that people make, in any language. Each takes a text and a source of chance, and gives a text."""

import re

NUMBERS = "0", "1", "2", "4", "8", "16", "31", "32", "33", "63", "64", "128"
DIRECTIVES = (
    "ignore",
    "ignore missing-barrier",
    "ignore out-of-bounds, bank-conflict",
    "ignore-file bank-conflict",
    "ignore-file missing-barrier",
    "set n=64",
    "set n=100",
    "set STEP=2",
    "grid 2",
    "shape data=48",
)
MACROS = "#define ROWS 16", "#define ROWS 1", "#undef PITCH\n#define PITCH 32", "#define lane (lane + 1)", "#undef ROWS"
UNFINISHED = "if (lane <", "for (", "/* to do", "{", "}", "#if 0", "tile[", '"', "#define X \\"
BARRIER = r"(?m)^[^/\n]*(?:[bB]arrier|__sync|bar\.sync).*$"


def _replace_one(pattern, new, text, chance):
    """`new` takes the text that was matched."""
    if matches := list(re.finditer(pattern, text)):
        match = chance.choice(matches)
        return text[: match.start()] + new(match[0]) + text[match.end() :]
    return text


def _insert_line(line, text, chance):
    return _replace_one(r"\n", lambda _: f"\n{line}\n", text, chance)


def comment(text, chance):
    return _replace_one(r"\n", lambda _: chance.choice([" // é\n", " /* a\n b */\n", "\n// note\n"]), text, chance)


def whitespace(text, chance):
    return _replace_one(r" +|\n", lambda old: chance.choice([old + "  ", old + "\t", old + "\n", old[0]]), text, chance)


def line_at_the_top(text, chance):
    return "\n" + text


def repeated_line(text, chance):
    return _replace_one(r".*;\n", lambda old: old * 2, text, chance)


def deleted_line(text, chance):
    return _replace_one(r".+\n", lambda _: "", text, chance)


def swapped_lines(text, chance):
    return _replace_one(r".*;\n.*;\n", lambda old: "".join(reversed(old.splitlines(keepends=True))), text, chance)


def integer(text, chance):
    return _replace_one(r"(?<![\w.])\d+(?![\d.])", lambda _: chance.choice(NUMBERS), text, chance)


def factor(text, chance):
    """It moves no address, but may change a result."""
    return _replace_one(r"\b\d\.\d", lambda _: chance.choice(["0.0", "1.0", "2.5", "10.25"]), text, chance)


def operator(text, chance):
    return _replace_one(r" [-+*/%] ", lambda _: f" {chance.choice('-+*/%')} ", text, chance)


def macro(text, chance):
    return _replace_one(r"(?m)^#(?:define|include).*", lambda old: f"{old}\n{chance.choice(MACROS)}", text, chance)


def renamed(text, chance):
    """The same program, with other words in its messages."""
    names = re.findall(r"\b(?:tile|sums?|row|square|lane|mirror|rotate|n)_*\b", text)
    return re.sub(rf"\b{chance.choice(names)}\b", r"\g<0>_", text) if names else text


def barrier(text, chance):
    """Comments one out, or brings it back."""
    if "//-" in text and chance.random() < 0.5:
        return _replace_one("//-", lambda _: "", text, chance)
    return _replace_one(BARRIER, lambda old: f"//-{old}", text, chance)


def directive(text, chance):
    """Adds or rewords a comment that lanewise reads."""
    line = f"// lanewise: {chance.choice(DIRECTIVES)}"
    if "// lanewise:" in text and chance.random() < 0.4:
        return _replace_one(r"// lanewise:.*", lambda _: chance.choice([line, "// nothing"]), text, chance)
    if chance.random() < 0.5:
        return _replace_one(r"(?m)\].*;$", lambda old: f"{old} {line}", text, chance)
    return _insert_line(line, text, chance)


def half_typed(text, chance):
    if chance.random() < 0.5:
        return _insert_line(chance.choice(UNFINISHED), text, chance)
    return _replace_one(r".+", lambda old: old[: chance.randrange(len(old))], text, chance)


KEEPING = comment, whitespace, line_at_the_top, factor, operator, renamed, barrier, *[integer, directive] * 2
BREAKING = repeated_line, deleted_line, swapped_lines, macro, half_typed  # These often leave nothing that can run.
