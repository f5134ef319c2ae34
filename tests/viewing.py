"""What the panel shows for a place in a source."""

from lanewise.engine.core import never
from lanewise.queries import pages
from lanewise.queries.origins import Tracer
from lanewise.queries.view import Checked, View
from lanewise.views.text import as_text
from support import analyse


def said(source, needle, suffix=".cu", headers=None, **settings):
    """The documents for a cursor at the start of the needle."""
    engine, analysis = analyse(source, suffix, headers, **settings)
    checked = Checked(analysis.file, analysis.findings, None, analysis)
    return pages.at(View(analysis.file, None, [checked]), Tracer(engine, [checked], never), source.index(needle))


def words(documents):
    """Their text on one line, with single spaces."""
    return " ".join(" ".join(as_text(each, fold=False) for each in documents).split())


def line(source, needle):
    return source[: source.index(needle)].count("\n") + 1
