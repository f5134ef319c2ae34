"""A name is probed in a copy of the program that was checked, with the result that lowering it again would give."""

import re
from pathlib import Path

import pytest

from lanewise.config.settings import Settings
from lanewise.engine import Engine
from lanewise.simulate.lanes import spread
from lanewise.source.files import FileStore

EXAMPLES = Path(__file__).parents[2] / "examples"


def first_value(probed):
    if probed is None:
        return None
    first, lanes = probed.executions[0], probed.program.lanes
    value = None if first.samples[0] is None else (spread(first.samples[0], lanes) * spread(first.mask, lanes)).tolist()
    return probed.span.key, value


@pytest.mark.parametrize("name", ["transpose.cu", "overrun.comp", "smooth.hlsl", "product.metal", "blur.wgsl"])
def test_each_name_has_the_value_that_a_new_lowering_gives(name):
    engine = Engine(FileStore())
    file = engine.files.read(str(EXAMPLES / name))
    plain, kept = (
        engine.examined(file, engine.lowered(file, [Settings()], keeps_steps=keeps)) for keeps in (False, True)
    )
    mentions_at = kept.variants[0].translation.mentions_at
    named = [match.start() for match in re.finditer(r"[a-zA-Z]\w*", file.text) if mentions_at(file.path, match.start())]
    assert len(named) > 3
    for offset in named:
        copied, lowered = (first_value(engine.probe(each, file.path, offset)) for each in (kept, plain))
        assert copied == lowered, file.position(offset)


def test_no_expression_stands_at_a_keyword_or_in_a_directive():
    engine = Engine(FileStore())
    file = engine.files.read(str(EXAMPLES / "overrun.comp"))
    [variant] = engine.lowered(file, [Settings()])
    for word in ("void main", "extension"):
        assert variant.translation.mentions_at(file.path, file.text.index(word)) is None
