"""Gathers the fixes of many files, and turns them into new bytes or a diff."""

from collections.abc import Callable, Iterator

from lanewise.engine.fixing import edits_by_file, fix_all
from lanewise.source.files import FileStore, UnreadableFile, decode, edit_bytes
from lanewise.source.spans import LINE_END, Edit
from lanewise_server.cli.garbage import collect_after
from lanewise_server.cli.jobs import Job
from lanewise_server.cli.parts import surroundings
from lanewise_server.cli.terminal import UsageError
from lanewise_server.cli.writing import write_atomically


class Rewriter:
    """Files are fixed in turn, each seeing the edits so far, because they may share a header."""

    def __init__(self, files: FileStore, unsafe: bool, may_edit: Callable[[str], bool]) -> None:
        self.count = 0
        self._files = files.with_text({})
        self._unsafe = unsafe
        self._may_edit = may_edit
        self._rounds: dict[str, list[list[Edit]]] = {}

    @property
    def changed(self) -> set[str]:
        return set(self._rounds)

    def fix(self, job: Job) -> None:
        fixed = fix_all(
            self._files,
            job.path,
            job.resolution,
            surroundings(job),
            unsafe=self._unsafe,
            may_edit=self._may_edit,
            tidy=collect_after,
        )
        self.count += sum(map(len, fixed.rounds))
        self._files.overlay |= fixed.texts
        for fixes in fixed.rounds:
            for file, edits in edits_by_file(fixes).items():
                self._rounds.setdefault(file.path, []).append(edits)

    def edited(self, path: str, data: bytes) -> bytes:
        """A file's bytes after its fixes."""
        for edits in self._rounds.get(path, ()):
            if decode(path, data) != edits[0].span.file.text:
                raise UsageError(f"{path} changed while it was being checked, so no file was changed")
            data = edit_bytes(data, edits)
        return data

    def saved_bytes(self, path: str) -> bytes:
        try:
            return self._files.read_bytes(path)
        except UnreadableFile as error:
            raise UsageError(str(error)) from error

    def write(self) -> None:
        """One fix may span files, so nothing is written unless all of them are as they were analysed."""
        old = {path: self.saved_bytes(path) for path in sorted(self._rounds)}
        new = {path: self.edited(path, data) for path, data in old.items()}
        write_atomically(new, replacing=old)


def unified_diff(name: str, old: bytes, new: bytes) -> Iterator[bytes]:
    """Lines that `patch -p0` takes. UTF-16, which it cannot take, is shown as UTF-8."""
    import difflib

    if b"\0" in old:
        old, new = (LINE_END.sub("\n", decode(name, data)).encode() for data in (old, new))
    label = name.encode(errors="surrogateescape") + b"\t" * (" " in name)
    lines = (data.splitlines(keepends=True) for data in (old, new))
    for line in difflib.diff_bytes(difflib.unified_diff, next(lines), next(lines), label, label):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
