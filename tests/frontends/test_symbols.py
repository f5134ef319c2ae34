from lanewise.frontends import dispatch
from lanewise.simulate.lanes import spread
from lowered import request
from support import analyse, glsl

SOURCE = glsl(4, """
    layout(constant_id = 0) const uint SIZE = 8;
    shared uint s[SIZE];
    uint unused(uint x) { uint y = x; return y; }
    void main() { const uint half_size = SIZE / 2; SUMS sums; s[tid * 2 + 1] = half_size; }
""")  # fmt: skip


def test_symbols_cover_code_that_nothing_calls():
    symbols = {symbol.name: symbol for symbol in dispatch.translate(request(SOURCE, ".comp")).symbols()}
    kinds = {name: symbols[name].kind for name in ("SIZE", "s", "unused", "x", "y", "main", "data")}
    assert list(kinds.values()) == ["constant", "shared", "function", "parameter", "variable", "kernel", "field"]
    assert (symbols["half_size"].value, symbols["half_size"].origin) == ("4", "follows from the default of SIZE")
    assert (symbols["s"].type.size, symbols["sums"].type.rows) == (32, 16)
    assert symbols["y"].scope.span.text == "{ uint y = x; return y; }"
    assert symbols["unused"].definition.span.text.startswith("uint unused(uint x) {")


def test_a_probe_shows_the_innermost_integer_expression():
    engine, analysis = analyse(SOURCE)
    probed = engine.probe(analysis, analysis.file.path, SOURCE.index("* 2 + 1"))
    assert probed.span.text == "tid * 2"
    assert spread(probed.executions[0].values[0], 4).tolist() == [0, 2, 4, 6]
