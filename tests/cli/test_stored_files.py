"""What users of release 0.1.0 keep in their repositories opens whole.

In `release-0.1.0`, lanewise.toml and own-gpu.toml have every key of that release's manual. Its own commands wrote
lanewise-baseline.json and my-gpu.toml. None of the four may be changed.
"""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import pytest

from lanewise.config.resolver import Resolver
from lanewise.hardware.targets import load_target
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore

STORED = Path(__file__).parent / "release-0.1.0"


@pytest.fixture
def project(write, tmp_path):
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def resolved(name):
    return Resolver(FileStore(), RULE_NAMES).resolve(str(STORED / name))


def test_a_shader_gets_each_variant_with_all_its_settings():
    resolution = resolved("mirror.shader")
    devices = [("my-gpu", 32), ("amd-rdna3", 32), ("amd-rdna3", 64)]
    large = [({"SIZE": "128", "TWICE": twice}, *device) for twice in ("true", "false") for device in devices]
    assert [(each.defines, each.values, each.target.name, each.subgroup_size) for each in resolution.settings] == [
        ({"AT(i)": "data[i]", "FAST": "1", "TYPE": type}, values | {"1": "63"}, target, lanes)
        for builds in (large, [({"SIZE": "64"}, "own-gpu", 16)])
        for type in ("float", "uint")
        for values, target, lanes in builds
    ]
    assert {(each.language, each.include_dirs, each.prelude, each.assume) for each in resolution.settings} == {
        ("glsl", (str(STORED / "include"),), (str(STORED / "include" / "injected.h"),), ("p.n % 64 == 0",))
    }
    assert set(RULE_NAMES) - resolution.rules == {"uncoalesced-access"}
    assert resolved("other.shader").settings[0].language is None


def test_a_cuda_file_gets_its_command_and_its_launch():
    resolution = resolved("fill.cu")
    (settings,) = resolution.settings
    assert (settings.defines, settings.target.name) == ({"SHIFT": "1"}, "nvidia-ampere")
    assert (settings.workgroup_size, settings.dynamic_shared_bytes) == ((32, 2, 1), 256)
    assert "out-of-bounds" in resolution.rules and "bank-conflict" not in resolution.rules


def test_the_baseline_hides_what_it_recorded_and_is_written_again_as_it_was(project, check):
    result = check()
    assert (result.status, result.found, result.report["baselined"]) == (0, [], 2)
    assert result.paths == ["fill.cu", "mirror.shader"]
    check("--update-baseline")
    assert (project / "lanewise-baseline.json").read_text() == (STORED / "lanewise-baseline.json").read_text()


def test_without_the_baseline_a_lowered_severity_still_fails(project, check, write):
    write("lanewise-baseline.json", '{"version": 1, "findings": []}')
    result = check("fill.cu")
    assert (result.status, [each["severity"] for each in result.findings]) == (1, ["warning"])


def values_in(tables, place=()):
    if isinstance(tables, dict | list):
        for key, value in tables.items() if isinstance(tables, dict) else enumerate(tables):
            yield from values_in(value, (*place, key))
    else:
        yield place, tables


@pytest.mark.parametrize("name", ["my-gpu.toml", "own-gpu.toml"])
def test_a_device_has_every_value_of_its_file(name):
    stored = tomllib.loads((STORED / name).read_text())
    target = load_target(str(STORED / name))
    lost = set(values_in(stored)) - set(values_in(json.loads(msgspec.json.encode(target))))
    assert {place for place, _ in lost} == {("version",), ("extends",)}


def test_an_imported_device_inherits_what_its_file_leaves_out():
    assert load_target(str(STORED / "my-gpu.toml")).banks.count == load_target("nvidia-hopper").banks.count
