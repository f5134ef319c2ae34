"""Half-typed and damaged text."""

import random
from pathlib import Path

import pytest

from lanewise.frontends.dispatch import SUFFIXES
from lsp.kit import EVERYTHING, position
from lsp_client import RequestFailed

EXAMPLES = sorted(path for path in (Path(__file__).parents[2] / "examples").iterdir() if path.suffix in SUFFIXES)
DELETIONS = 25
CONTENT_MODIFIED = -32801


class Typist:
    def __init__(self, client, path):
        self.client, self.path, self.text = client, path, ""
        self.random = random.Random(path.name)
        self.requests = []
        client.open(path, "")

    def replace(self, start, end, text):
        self.client.change(self.path, text, {"start": position(self.text, start), "end": position(self.text, end)})
        self.text = self.text[:start] + text + self.text[end:]

    def place(self):
        offset = self.random.randint(0, len(self.text))
        return offset - (self.text[offset - 1 : offset + 1] == "\r\n")

    def ask_something(self):
        here = {"position": position(self.text, self.place())}
        method, params = self.random.choice(
            [
                *((f"textDocument/{name}", here) for name in ("hover", "definition", "signatureHelp", "completion")),
                *((f"textDocument/{name}", {}) for name in ("codeLens", "documentSymbol", "semanticTokens/full")),
                ("textDocument/references", here | {"context": {"includeDeclaration": True}}),
                ("textDocument/inlayHint", {"range": EVERYTHING}),
                ("textDocument/codeAction", {"range": EVERYTHING, "context": {"diagnostics": []}}),
                ("lanewise/layout", here),
            ]
        )
        self.requests.append(self.client.begin(method, {"textDocument": {"uri": self.path.as_uri()}, **params}))

    def pause(self):
        """Everything that was asked is answered, and the analysis has not failed."""
        self.ask_something()
        while self.requests:
            try:
                self.client.result(self.requests.pop())
            except RequestFailed as failure:
                assert failure.code == CONTENT_MODIFIED, self.text
        diagnostics = self.client.diagnostics(self.path)
        assert not [each for each in diagnostics if "fault in lanewise" in each["message"]], self.text
        return diagnostics

    def settled(self):
        """A pull is answered only once whole launches have run."""
        return self.client.ask("textDocument/diagnostic", self.path)["items"]

    def assert_same_as_a_fresh_open(self):
        self.pause()
        typed = self.settled()
        self.client.close(self.path)
        self.client.ask("textDocument/codeLens", self.path)  # Waits until the closing has been seen.
        self.client.open(self.path, self.text)
        assert self.settled() == typed


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_typing_and_deleting_end_as_a_fresh_open_does(client, tmp_path, example):
    opener = ";" if example.suffix == ".spvasm" else "//"
    text = example.read_text().replace("\n", f" {opener} 😀\f\u2028é\n", 3)
    typist = Typist(client, tmp_path / example.name)
    for key in text:
        if typist.random.random() < 0.2:
            typist.ask_something()  # The edit may overtake it.
        typist.replace(len(typist.text), len(typist.text), "\r\n" if key == "\n" else key)
        typist.pause()
    typist.assert_same_as_a_fresh_open()

    for _ in range(DELETIONS):
        start = typist.place()
        end = min(start + typist.random.choice([1, 1, 3, 20]), len(typist.text))
        typist.replace(start, end + (typist.text[end - 1 : end + 1] == "\r\n"), "")
        typist.pause()
    typist.assert_same_as_a_fresh_open()
