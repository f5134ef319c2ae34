import tomllib

import pytest

from lanewise.config.document import Options
from lanewise.config.errors import ConfigError
from lanewise.config.resolver import Overrides, Resolver
from lanewise.config.supply import supplying_edit
from lanewise.findings import Finding, Missing, Severity
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore
from lanewise.source.spans import SourceFile, Span, apply_edits


@pytest.fixture
def resolve(tmp_path):
    resolver = Resolver(FileStore(), RULE_NAMES)

    def resolve(toml, name="src/a.comp", **overrides):
        if toml is not None:
            (tmp_path / "lanewise.toml").write_bytes(toml.encode())
        return resolver.resolve(str(tmp_path / name), Overrides(**overrides))

    return resolve


LAYERED = """
defines = { A = 1, B = "float", C = true }
include-dirs = ["include"]
assume = ["n > 0"]

[[files]]
match = "src/*.comp"
defines = { A = 2, C = false }
include-dirs = ['src\\lib']
prelude = ["host.glsl"]
set = { BM = 64, ALIGNED = true, 3 = 16 }
assume = ["n % 16 == 0"]
workgroup-size = [16, 4]
"""


def test_later_layers_win_and_paths_are_relative_to_the_file(resolve, tmp_path):
    (settings,) = resolve(LAYERED, options=Options(defines={"B": "half"})).settings
    assert settings.defines == {"A": "2", "B": "half"}
    assert settings.include_dirs == (str(tmp_path / "src" / "lib"), str(tmp_path / "include"))
    assert settings.prelude == (str(tmp_path / "host.glsl"),)
    assert settings.values == {"BM": "64", "ALIGNED": "true", "3": "16"}
    assert (settings.assume, settings.workgroup_size) == (("n > 0", "n % 16 == 0"), (16, 4, 1))
    assert resolve(LAYERED, "other/a.comp").settings[0].defines == {"A": "1", "B": "float", "C": "1"}


def test_the_nearest_file_governs_unless_one_is_named(resolve, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "lanewise.toml").write_text("defines.NEAR = 1")
    assert resolve("defines.FAR = 1", "src/deep/a.comp").settings[0].defines == {"NEAR": "1"}
    assert resolve(None, config=str(tmp_path / "lanewise.toml")).settings[0].defines == {"FAR": "1"}


def test_a_changed_file_is_read_again(resolve):
    assert resolve("set.N = 1").settings[0].values == {"N": "1"}
    assert resolve("\ufeffset.N = 22\r\n").settings[0].values == {"N": "22"}


VARIANTS = """
[[files]]
match = "a.comp"
matrix.set.BM = [32, 64]
variants.half.defines.T = "float16_t"
variants.small = { set.BM = 16, matrix.defines.FAST = [true, false] }
"""


def test_variants_and_matrices_multiply(resolve):
    assert [(each.variant, each.defines, each.values) for each in resolve(VARIANTS).settings] == [
        ("half, BM=32", {"T": "float16_t"}, {"BM": "32"}),
        ("half, BM=64", {"T": "float16_t"}, {"BM": "64"}),
        ("small, FAST=true", {"FAST": "1"}, {"BM": "16"}),
        ("small, FAST=false", {}, {"BM": "16"}),
    ]


@pytest.mark.parametrize(("variant", "count"), [("half", 2), ("half, BM=64", 1), ("other", 0)])
def test_a_variant_is_chosen_by_its_name_or_its_whole_label(resolve, variant, count):
    assert len(resolve(VARIANTS, variant=variant).settings) == count


def test_each_target_runs_the_subgroup_sizes_that_it_has(resolve):
    resolution = resolve('target = ["nvidia-ampere", "amd-rdna3"]\nsubgroup-size = [32, 64]')
    assert [(each.target.name, each.subgroup_size) for each in resolution.settings] == [
        ("nvidia-ampere", 32),
        ("amd-rdna3", 32),
        ("amd-rdna3", 64),
    ]


def test_a_device_file_is_a_target(resolve, tmp_path):
    (tmp_path / "mine.toml").write_text("version = 1\n[subgroup]\nsize = 16")
    assert resolve('target = "mine.toml"').settings[0].default_subgroup_size == 16


def test_rules_and_severities(resolve):
    toml = 'ignore = ["bank-conflict"]\n[[files]]\nmatch = "src"\nseverity.out-of-bounds = "hint"'
    span = Span(SourceFile("a", ""), 0, 0)
    names = ("bank-conflict", "out-of-bounds", "needs-configuration")
    findings = [Finding(rule, Severity.WARNING, "", span) for rule in names]

    def reported(**overrides):
        return [(each.rule, each.severity.label) for each in resolve(toml, **overrides).reported(findings)]

    assert reported() == [("out-of-bounds", "hint"), ("needs-configuration", "warning")]
    assert reported(select=["bank-conflict"]) == [("bank-conflict", "warning"), ("needs-configuration", "warning")]


def test_exclude(resolve):
    toml = 'exclude = ["vendor/", "*.gen.comp", "!keep.gen.comp"]'
    names = ("vendor/x/a.comp", "src/a.gen.comp", "keep.gen.comp", "src/a.comp")
    assert [resolve(toml, name).excluded for name in names] == [True, True, False, False]


@pytest.mark.parametrize(
    ("toml", "message", "line"),
    [
        ('version = 1\ndefines.X = ""\nseverity.bank-conflict = ""', "unknown severity ``", 3),
        ('defines.X = "off"\n[severity]\n\nbank-conflict = "off"', "unknown severity `off`", 4),
        ('grid = 4\n[[files]]\nmatch = "*"\ngrid = [2, 0]', "not a positive integer", 4),
        ('defines.A = 1\n[shape]\nB = 4\nA = "M,K:half"', "unknown element type `half`", 4),
        ('shape.C = "M"\ncomputes = "C[m,n] = 1"', "the shape of `C` has 1 size", 2),
        ('\nvariants.a.computes = "C[m] = "', "cannot read", 2),
        ("\ninclude_dirs = []", "did you mean `include-dirs`", 2),
        ("[[files]]\nmatch = 'a'\n[files.variants.x]\ndefine.A = 1", "did you mean `defines`", 4),
        ("[matrix]\nsets.A = [1]", "did you mean `set`", 2),
        ("# bank-conflicts\nignore = ['bank-conflicts']", "did you mean `bank-conflict`", 2),
        ("target = 'hopper'", "did you mean `nvidia-hopper`", 1),
        ("target = 'H100'", "did you mean `nvidia-hopper`", 1),
        ("target = 'sm_86'", "did you mean `nvidia-ampere-rtx` or `nvidia-nvk`", 1),
        ("target = 'gfx1200'", "did you mean `amd-rdna4`", 1),
        ("target = 'gone.toml'", "cannot find the device file", 1),
        ("fail-on = 'warn'", "did you mean `warning`", 1),
        ("language = 'GLSL'", "did you mean `glsl`", 1),
        ("subgroup-size = 33", "subgroup-size", 1),
        ("defines = ['A=1']", "Expected `table`", 1),
        ("[[files]]\ndefines.A = 1", "`match`", 1),
        ("[[files]]\nmatch = 'a'\nexclude = []", "above the first table", 3),
        ("version = 2\nnovelty = 1", "version = 1", 1),
        ("a = 1\nb = ", "invalid TOML", 2),
        ("compile-commands = 'gone.json'", "cannot find `gone.json`", None),
        ("\n".join(f"matrix.set.N{n} = [1, 2]" for n in range(40)), "limit of 100,000", None),
    ],
)
def test_a_mistake_is_named(resolve, tmp_path, toml, message, line):
    with pytest.raises(ConfigError, match=message) as caught:
        resolve(toml)
    assert (caught.value.path, caught.value.line) == (str(tmp_path / "lanewise.toml"), line)


@pytest.mark.parametrize("toml", [None, "", "[severity]\r\nbank-conflict = 'hint'"])
def test_an_edit_supplies_what_is_missing(resolve, tmp_path, toml):
    name = "src/a [b].comp"
    missing = [
        Missing("defines", "T", 'say "a"'),
        Missing("defines", "OPEN"),
        Missing("set", "p.K", "64"),
        Missing("workgroup-size", suggestion="16,8"),
        Missing("include-dirs", "a.h", str(tmp_path / "lib")),
    ]
    edit = supplying_edit(str(tmp_path / name), missing, resolve(toml, name), str(tmp_path))
    text = apply_edits(toml or "", [edit])
    (settings,) = resolve(text, name).settings
    assert (settings.defines, settings.values) == ({"T": 'say "a"'}, {})
    assert '# set."p.K" = 64' in text
    assert (settings.workgroup_size, settings.include_dirs) == ((16, 8, 1), (str(tmp_path / "lib"),))
    assert "OPEN" in tomllib.loads(text.replace("# ", ""))["files"][0]["defines"]
    assert resolve(text, "src/a b.comp").settings[0].defines == {}
