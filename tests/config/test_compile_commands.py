import json

import pytest

from lanewise.config.errors import ConfigError
from lanewise.config.resolver import Resolver
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore


@pytest.fixture
def settings_for(tmp_path):
    def settings_for(*commands, toml=""):
        build = tmp_path / "build"
        build.mkdir(exist_ok=True)
        entries = [
            {"directory": str(build), "file": "../src/k", "command" if isinstance(each, str) else "arguments": each}
            for each in commands
        ]
        (build / "compile_commands.json").write_text(json.dumps(entries))
        (tmp_path / "lanewise.toml").write_text(toml)
        return Resolver(FileStore(), RULE_NAMES).resolve(str(tmp_path / "src" / "k")).settings

    return settings_for


@pytest.mark.parametrize(
    ("command", "language", "defines"),
    [
        ("ccache nvcc -DA,B=2 -D C -U C -I../inc -x cu -c k", "cuda", {"A": "1", "B": "2"}),
        ("nvcc --include-path=../inc -gencode arch=compute_80,code=sm_80 k", None, {"__CUDA_ARCH__": "800"}),
        (["clang++", "-xcuda", "-DP=f(1, 2)", "-I", "../inc", "-isystem", "/s"], "cuda", {"P": "f(1, 2)"}),
        ("glslc -DA '-DT=unsigned int' -I ../inc -x hlsl /Data/k", "hlsl", {"A": "", "T": "unsigned int"}),
        ("glslangValidator -V -D -e main --D A=1 -x -I../inc k", "hlsl", {"A": "1"}),
        ("glslang -V -DA -I../inc k", None, {"A": ""}),
        (["C:\\sdk\\dxc.exe", "-T", "cs_6_9", "/D", "A", "/DB=2", "/I", "..\\inc"], "hlsl", {"A": "1", "B": "2"}),
        ("slangc k -D A=3 -I ../inc -lang slang -target spirv", "slang", {"A": "3"}),
    ],
)
def test_each_compiler(settings_for, tmp_path, command, language, defines):
    (settings,) = settings_for(command)
    assert (settings.language, settings.defines, settings.include_dirs) == (language, defines, (str(tmp_path / "inc"),))


def test_response_files_and_forced_includes(settings_for, tmp_path):
    (tmp_path / "flags.rsp").write_text('-I"../my inc" -DA=1')
    (tmp_path / "my inc").mkdir()
    (tmp_path / "my inc" / "first.h").touch()
    (settings,) = settings_for("nvcc --options-file ../flags.rsp @unwritten.rsp -include first.h")
    assert (settings.defines, settings.prelude) == ({"A": "1"}, (str(tmp_path / "my inc" / "first.h"),))


BUILDS = ("glslc -DN=1 -DT=a -o k_a.spv", "glslc -DN=1 -DT=a -g -o debug.spv", "glslc -DN=1 -DT=b -o out/k_b.spv")


def test_different_commands_are_variants(settings_for):
    assert [(each.variant, each.defines["T"]) for each in settings_for(*BUILDS)] == [("k_a", "a"), ("k_b", "b")]


def test_named_variants_keep_what_the_commands_agree_on(settings_for):
    (settings,) = settings_for(*BUILDS, toml="variants.mine.defines.U = 2")
    assert (settings.variant, settings.defines) == ("mine", {"N": "1", "U": "2"})


def test_it_can_be_switched_off(settings_for):
    assert [each.defines for each in settings_for(*BUILDS, toml="compile-commands = false")] == [{}]


def test_nothing_is_run(settings_for, tmp_path):
    (settings,) = settings_for(f"touch {tmp_path.as_posix()}/ran; glslc '-DA=$(touch ran)'")
    assert settings.defines == {"A": "$(touch ran)"}
    assert not list(tmp_path.rglob("ran"))


def test_a_broken_database_is_named(tmp_path):
    (tmp_path / "compile_commands.json").write_text('[{"file": ')
    with pytest.raises(ConfigError, match=r"compile_commands\.json: .*truncated"):
        Resolver(FileStore(), RULE_NAMES).resolve(str(tmp_path / "k.cu"))
