"""The lens that says what a kernel computes, and the action that pins it. Inference waits for all other work."""

from collections.abc import Iterator

from lanewise.queries import formulas
from lanewise.queries.formulas import Unpinned
from lanewise_server.lsp.messages import PIN, REWRITE
from lanewise_server.lsp.positions import Json
from lanewise_server.lsp.question import Question, Turn


def lenses(question: Question) -> Iterator[Json]:
    """Without a command until the editor resolves them, which it need do only for those in sight."""
    for each in formulas.unpinned(question.view):
        lens = {"range": question.wire.positions.range(each.span), "data": _name(question, each)}
        yield lens if each.known is None else lens | {"command": _command(question, each)}


def resolved_lens(question: Question) -> Json | None:
    each = _asked_for(question)
    if each and each.known is None:
        question.wait_for(Turn.LAST)
        question.workspace.before_analysis()
    return _command(question, each) if each else None


def actions(question: Question) -> Iterator[Json]:
    """They never wait for the inference, since editors ask on every move of the cursor."""
    first, last = question.span.line, question.view.file.position(question.span.end)[0]
    for each in formulas.unpinned(question.view):
        if first <= each.span.line <= last and each.may_have_formula:
            formula = getattr(each.known, "formula", f"the formula that `{each.span.text}` computes")
            command = {"title": f"Pin {formula}", "command": PIN, "arguments": [_name(question, each)]}
            yield {"title": command["title"], "kind": REWRITE, "command": command}


def pin(question: Question) -> Json | str:
    """The edit, or a sentence that says why there is none."""
    question.wait_for(Turn.LAST)
    if not (each := _asked_for(question)):
        return "That kernel has a formula already, or is gone."
    question.workspace.before_analysis()
    edit = formulas.pinned(question.workspace.engine, each, question.workspace.cancelled)
    return edit if isinstance(edit, str) else question.wire.edit([edit])


def _command(question: Question, each: Unpinned) -> Json:
    title = formulas.summary(each, formulas.inferred(each, question.workspace.cancelled))
    if not each.may_have_formula:
        return {"title": title, "command": ""}
    return {"title": title, "command": PIN, "arguments": [_name(question, each)]}


def _name(question: Question, each: Unpinned) -> Json:
    return {"uri": question.wire.uri(question.view.file.path), "kernel": each.key}


def _asked_for(question: Question) -> Unpinned | None:
    return next((each for each in formulas.unpinned(question.view) if each.key == question.params["kernel"]), None)
