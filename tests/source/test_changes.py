"""Pieces of a text are found again after edits."""

from hypothesis import given, settings
from hypothesis import strategies as st

from lanewise.source.changes import Change

TEXTS = st.text("ab\n\r\f", max_size=30)


@settings(derandomize=True, database=None, deadline=None)
@given(TEXTS, TEXTS, st.integers(0, 30), st.integers(1, 5))
def test_a_piece_that_is_found_has_its_old_text(old, new, start, length):
    end = min(start + length, len(old))
    if start < end and (shift := Change(old, new).shift_of(start, end)) is not None:
        assert new[start + shift : end + shift] == old[start:end]


def test_a_line_between_two_edits_is_found():
    old, new = "one\ntwo\nthree\n", "first\nand\ntwo\nthird\n"
    change = Change(old, new)
    assert change.shift_of(4, 7) == new.index("two") - old.index("two")
    assert change.shift_of(0, 3) is None
