"""Small collections are made soon, and large ones are left for a pause."""

from types import SimpleNamespace

import pytest

from lanewise_server.lsp import garbage


@pytest.mark.parametrize(
    ("survivors", "new", "is_quick"),
    [(20_000, 8_000, True), (20_000, 100, False), (20_000, 90_000, False), (300_000, 8_000, False)],
)
def test_a_collection_is_quick_only_with_few_objects_new_and_old(monkeypatch, survivors, new, is_quick):
    heap = SimpleNamespace(get_count=lambda: (10_000,), collect=lambda: 0, get_objects=lambda: range(survivors))
    monkeypatch.setattr(garbage, "gc", heap)
    collector = garbage.Collector()
    collector.in_a_pause()
    heap.get_count = lambda: (new,)
    assert collector.is_quick_now == is_quick
