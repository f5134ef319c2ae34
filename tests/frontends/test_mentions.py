"""A place is probed in a copy of the program that was checked, with the result that lowering it again would give."""

import re
from pathlib import Path

import pytest

from lanewise.config.settings import Settings
from lanewise.engine import Engine, core
from lanewise.infer.probes import name_of, settle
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


@pytest.mark.parametrize("name", ["multiply.cu", "matrix.hip", "smooth.hlsl", "product.metal", "blur.wgsl"])
def test_any_other_probe_takes_only_its_statement_and_gives_the_same(name, monkeypatch):
    engine = Engine(FileStore())
    file = engine.files.read(str(EXAMPLES / name))
    plain, kept = (
        engine.examined(file, engine.lowered(file, [Settings()], keeps_steps=keeps)) for keeps in (False, True)
    )

    def answers(analysis, offset):
        programs = (program for _, program in engine.probed_programs(analysis, file.path, offset))
        probes = [settle(program, is_declaration=False) for program in programs]
        return first_value(engine.probe(analysis, file.path, offset)), [name_of(each) for each in probes if each]

    offsets = [match.start() for match in re.finditer(r"[-+*/%<] |(?<=[=+*] )[a-z]", file.text)]
    expected = [answers(plain, offset) for offset in offsets]
    lowerings, translate = [], core.translate
    monkeypatch.setattr(core, "translate", lambda request: lowerings.append(request.probe[1]) or translate(request))
    assert [answers(kept, offset) for offset in offsets] == expected
    answered = {offset for offset, answer in zip(offsets, expected, strict=True) if any(answer)}
    assert len(answered - set(lowerings)) > len(answered) / 2


def test_no_expression_stands_at_a_keyword_or_in_a_directive():
    engine = Engine(FileStore())
    file = engine.files.read(str(EXAMPLES / "overrun.comp"))
    [variant] = engine.lowered(file, [Settings()])
    for word in ("void main", "extension"):
        assert variant.translation.mentions_at(file.path, file.text.index(word)) is None
