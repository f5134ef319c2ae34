"""Whatever is kept from one edit to the next, the editor ends up showing what it would without that history."""

import json
import math
import random
import re
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from io import BytesIO, TextIOWrapper
from pathlib import Path

import pytest

from lanewise.engine import Cancelled
from lanewise.queries import edited_kernel, previews, recent_files
from lanewise.queries.wording import in_settings
from lanewise_server.cli.main import run
from lanewise_server.lsp import messages
from lanewise_server.lsp.publisher import Publisher
from lanewise_server.lsp.question import Turn
from lanewise_server.lsp.session import Session
from lsp import editing
from lsp.kit import EVERYTHING, path_of, position

ROOT = Path(__file__).parents[2]
HEADER = ROOT / "tests/lsp/edited/helpers.h"
WITH_HEADER = sorted(set(HEADER.parent.iterdir()) - {HEADER})
ALONE = [ROOT / "examples" / name for name in ("blur.wgsl", "matrix.hip", "overrun.comp")] + [
    ROOT / "tests/ptx/sample.ptx"
]
SETTINGS = "", "[defines]\nROWS = 16\n", "[set]\nn = 96\n", 'target = "nvidia-ampere"\n'
STEPS = 20
LABELS = {1: "error", 2: "warning", 3: "hint", 4: "hint"}
CHECK = "check", "--output-format", "json", "--no-cache", "--jobs", "1"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("source", [*WITH_HEADER, *ALONE], ids=lambda path: path.name)
def test_after_each_edit_the_editor_agrees_with_a_fresh_start(tmp_path, monkeypatch, source, seed):
    if seed % 2:  # As in a large file, where a part of the analysis is shown first.
        monkeypatch.setattr(edited_kernel, "WORTH_WORK", 0)
        monkeypatch.setattr(previews, "WORTH_WORK", 0)
        monkeypatch.setattr(previews, "WORTH_STEPS", 0)
    monkeypatch.setattr(recent_files, "ALWAYS_KEPT", 0)  # As if the author turned to other large files.
    monkeypatch.setattr(recent_files, "OTHERS_WORK", 0)
    chance = random.Random(f"{source.name} {seed}")
    edit_and_compare(Author(InProcess(chance), tmp_path, source, chance))


@pytest.mark.parametrize("source", WITH_HEADER[2::2], ids=lambda path: path.name)
def test_so_does_the_real_server(client, tmp_path, source):
    edit_and_compare(Author(client, tmp_path, source, random.Random(source.name)))


def edit_and_compare(author):
    said = set()
    for step in range(1, STEPS + 1):
        for _ in range(author.chance.choice([1, 1, 1, 3])):
            author.act()
        copy = author.save_as(f"copy{step}")
        print("saved as", copy)
        # The last is in a process of its own, where not even a module can remember anything.
        expected = checked(copy, in_new_process if step == STEPS else in_this_process)
        assert shown(author, expected) == expected
        said.add(str(expected))
        if step % 4 == 0:
            fresh, places = InProcess(), author.places()
            fresh.open(copy, copy.read_text("utf-8"))
            assert answers(author.editor, author.path, places) == answers(fresh, copy, places)
    assert len(said) > 3, "the edits hardly changed what was found"


class Author:
    """Edits a file, its header and its settings. The header is open at times, and then it is not saved."""

    def __init__(self, editor, parent, source, chance):
        self.editor, self.chance, self.parent = editor, chance, parent
        self.path, self.header, self.settings = (
            parent / "edited" / name for name in (source.name, HEADER.name, "lanewise.toml")
        )
        self.texts = {self.path: source.read_text(), self.header: HEADER.read_text(), self.settings: ""}
        self.has_header = source in WITH_HEADER
        self.open = {self.path}
        self.undo = []
        self.save_as("edited")
        editor.open(self.path, self.texts[self.path])

    def act(self):
        luck = self.chance.random()
        is_broken = any(edit in editing.BREAKING for edit, _, _ in self.undo)
        if self.undo and luck < (0.65 if is_broken else 0.2):
            self._put("undo", *self.undo.pop()[1:])
        elif luck > 0.95:
            self._put("settings", self.settings, self.chance.choice(SETTINGS))
        elif luck > 0.85 and self.has_header:
            self._open_or_close_header()
        else:
            path = self.header if self.has_header and self.chance.random() < 0.25 else self.path
            edit = self.chance.choice([*editing.KEEPING * 2, *editing.BREAKING])
            self.undo.append((edit, path, self.texts[path]))
            self._put(edit.__name__, path, edit(self.texts[path], self.chance))

    def _put(self, act, path, text):
        print(f"{act} in {path.name}")
        self.texts[path] = text
        if path in self.open:
            self.editor.change(path, text)
        else:
            path.write_bytes(text.encode())

    def _open_or_close_header(self):
        self.open ^= {self.header}
        if self.header in self.open:
            print("opening the header")
            self.editor.open(self.header, self.texts[self.header])
        else:
            print("closing the header unsaved")
            self.editor.close(self.header)
            self.texts[self.header] = self.header.read_text("utf-8")

    def save_as(self, folder):
        (self.parent / folder).mkdir()
        for path, text in self.texts.items():
            (self.parent / folder / path.name).write_bytes(text.encode())
        return self.parent / folder / self.path.name

    def places(self):
        """Of some arrays that are indexed, and some other names."""
        text = self.texts[self.path]
        starts = ([each.start() for each in re.finditer(name, text)] or [0] for name in (r"\w+\[", r"[A-Za-z]\w*"))
        return [position(text, start) for some in starts for start in self.chance.choices(some, k=2)]


class InProcess:
    """The server's session behind the client's methods. By chance, it abandons and puts away analyses."""

    def __init__(self, chance=None):
        self._chance, self._patience = chance, math.inf
        self._publisher = Publisher(lambda params: None)
        self._session = Session(self._receive, self._is_cancelled)
        self._session.configure(messages.Client(markdown=True))

    def open(self, path, text):
        self._publisher.open(path.as_uri())
        self.change(path, text)

    def change(self, path, text):
        self._session.edit(messages.Snapshot(path.as_uri(), str(path), 1, text, None))
        if self._chance:
            self._patience = self._chance.choice([0, 1, 2, 3, 5, 8, 20, *[math.inf] * 7])
            with suppress(Cancelled):
                self._session.run_launches(path.as_uri())
            self._patience = math.inf
            if self._chance.random() < 0.2:
                self._session.put_away()

    def close(self, path):
        self._session.close(path.as_uri())
        self._publisher.close(path.as_uri())

    def ask(self, method, path, **params):
        self._session.run_launches(path.as_uri())
        if method == "textDocument/diagnostic":
            return {"items": self._publisher.of(path.as_uri())}
        answer = self._session.answer(messages.Query(0, method, path.as_uri(), None, params), Turn.LAST)
        assert not answer.failure
        return answer.result

    def _receive(self, report):
        if isinstance(report, messages.Analysed):
            self._publisher.update(report)

    def _is_cancelled(self):
        self._patience -= 1
        return self._patience < 0


def in_this_process(words):
    with redirect_stdout(TextIOWrapper(BytesIO())) as out:
        run(words)
    out.seek(0)
    return out.read()


def in_new_process(words):
    return subprocess.run([sys.executable, "-m", "lanewise_server", *words], capture_output=True, timeout=60).stdout


def checked(path, running):
    """What `check` finds, and the kernels' statuses."""

    def at(place):
        return Path(place["path"]).name, place["line"], place["column"], place["end_line"], place["end_column"]

    def notes(listed):
        return [(at(each), in_settings(each["message"])) for each in listed]

    report = json.loads(running([*CHECK, str(path)]))
    assert not report["failures"]
    findings = [
        (*notes([each]), each["rule"], each["severity"], notes(each["related"]))
        for each in report["findings"]
        if at(each)[0] != "lanewise.toml"  # Only `check` reads all the files that a setting applies to.
    ]
    kernels = [(each["name"], each["line"], each["status"], notes(each["reasons"])) for each in report["kernels"]]
    return sorted(findings), sorted(kernels)


def shown(author, expected):
    """The same, from the editor. An open header that nothing includes any more is checked alone, and so is left out."""

    def at(path, extent):
        return path.name, *(extent[end][part] + 1 for end in ("start", "end") for part in ("line", "character"))

    def notes(listed):
        return [(at(path_of(each["location"]["uri"]), each["location"]["range"]), each["message"]) for each in listed]

    with_header = author.header not in author.open or any(each[0][0][0] == HEADER.name for each in expected[0])
    findings = [
        (
            (at(path, each["range"]), each["message"]),
            each["code"],
            LABELS[each["severity"]],
            notes(each.get("relatedInformation", [])),
        )
        for path in [author.path, author.header][: 1 + with_header]
        for each in author.editor.ask("textDocument/diagnostic", path)["items"]
    ]
    kernels = [
        (each["name"], each["location"]["range"]["start"]["line"] + 1, each["status"], notes(each["reasons"]))
        for each in author.editor.ask("lanewise/status", author.path)["kernels"]
    ]
    return sorted(findings), sorted(kernels)


def answers(editor, path, places):
    """Fixes, inlay hints and hovers, less what depends on the folder and on the client's capabilities."""
    context = {"diagnostics": [], "only": ["quickfix"]}
    actions = editor.ask("textDocument/codeAction", path, range=EVERYTHING, context=context)
    fixes = [(each["title"], edits_by_name(each["edit"])) for each in actions if each["kind"] == "quickfix"]
    hints = editor.ask("textDocument/inlayHint", path, range=EVERYTHING)
    return fixes, hints, [whole_hover(editor, path, place) for place in places]


def edits_by_name(edit):
    versioned = {each["textDocument"]["uri"]: each["edits"] for each in edit.get("documentChanges", [])}
    return {path_of(uri).name: edits for uri, edits in edit.get("changes", versioned).items()}


def whole_hover(editor, path, place):
    hovers = (editor.ask("textDocument/hover", path, position=place) for _ in range(60))
    return next(each for each in hovers if "still being worked out" not in str(each))
