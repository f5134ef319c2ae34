"""Chooses the analyses that stay in memory. The others keep their findings, and are made again when asked for."""

from collections.abc import Iterator, Sequence

from lanewise.queries.view import Checked

ALWAYS_KEPT = 2  # Views, as of two panes side by side.
OTHERS_WORK = 10_000  # As in `Analysis.work`: about 4 MB.


class RecentFiles:
    def __init__(self) -> None:
        self._views: dict[str, list[str]] = {}  # The entry files that speak for each, with the last one used first.

    def use(self, path: str, checked: Sequence[Checked]) -> None:
        self.forget(path)
        self._views = {path: [each.file.path for each in checked]} | self._views

    def forget(self, path: str) -> None:
        self._views.pop(path, None)

    def spare(self, known: dict[str, Checked]) -> Iterator[Checked]:
        views, left = list(self._views.values()), OTHERS_WORK
        kept = {path for paths in views[:ALWAYS_KEPT] for path in paths}
        for path in dict.fromkeys(path for paths in (*views, known) for path in paths if path not in kept):
            if (checked := known.get(path)) and checked.analysis and not checked.awaits_launches:
                if checked.analysis.work <= left:
                    left -= checked.analysis.work
                else:
                    yield checked
