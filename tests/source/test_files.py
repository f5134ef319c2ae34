import codecs

import pytest

from lanewise.source import limits
from lanewise.source.files import FileStore, FileTooLarge, UnreadableFile, decode, edit_bytes
from lanewise.source.spans import Edit, SourceFile, Span

TEXT = "// {}\r\nint old;"


@pytest.mark.parametrize(
    ("mark", "encoding", "comment"),
    [
        (b"", "utf-8", "größe 行列 🙂"),
        (codecs.BOM_UTF8, "utf-8", "größe"),
        (b"", "latin-1", "größe"),
        (b"", "shift-jis", "行列が可能"),
        (b"", "gbk", "共享内存"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "行列 🙂"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "行列"),
    ],
)
def test_an_edit_changes_no_other_byte(mark, encoding, comment):
    data = mark + TEXT.format(comment).encode(encoding)
    file = SourceFile("a.c", decode("a.c", data))
    assert file.text.startswith("// ")
    assert file.text.encode()
    start = file.text.index("old")
    edited = edit_bytes(data, [Edit(Span(file, start, start + 3), "newer")])
    assert edited == mark + TEXT.format(comment).replace("old", "newer").encode(encoding)


@pytest.mark.parametrize(
    ("data", "cause"),
    [("int a;".encode("utf-16-le"), "UTF-16 without"), ("a".encode("utf-32"), "UTF-32"), (b"\xff\xfea", "UTF-16")],
)
def test_what_cannot_be_read_is_refused_by_name(data, cause):
    with pytest.raises(UnreadableFile, match=cause):
        decode("a.c", data)


def test_a_file_is_the_same_object_until_it_changes(tmp_path):
    path = tmp_path / "a.c"
    path.write_text("one")
    files = FileStore()
    first = files.read(str(path))
    assert files.with_text({str(path): "other"}).read(str(path)).text == "other"
    assert files.read(str(path)) is first
    path.write_text("three")
    assert files.read(str(path)).text == "three"


def test_folders_and_huge_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UnreadableFile, match="not a regular file"):
        FileStore().read(str(tmp_path))
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    (tmp_path / "a.c").write_text(" " * (2**20 + 1))
    with pytest.raises(FileTooLarge, match="1 MiB"):
        FileStore().read(str(tmp_path / "a.c"))
