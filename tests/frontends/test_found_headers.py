"""A header that no setting leads to is looked for nearby, and what rests on it supports no error."""

import pytest

from lanewise.config.settings import Settings
from lanewise.engine import Engine
from lanewise.engine.dependencies import WatchedFiles, answer, holds
from lanewise.source.files import FileStore
from support import faults, fixes_of

SOURCE = """#include "sizes.h"
__global__ void lacking(float* p) {
    __shared__ float s[SIZE];
    s[threadIdx.x] = p[threadIdx.x];
    p[threadIdx.x] = s[SIZE - 1 - threadIdx.x];
}
__global__ void whole(float* p) { __shared__ float r[8]; r[threadIdx.x] = 0; }
void run(float* p) { lacking<<<1, SIZE>>>(p); whole<<<1, 9>>>(p); }
"""
SIZES = "#define SIZE 96\n"


def analysed(root, texts, files=None, **settings):
    for name, text in ({"app/src/k.cu": SOURCE} | texts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    engine = Engine(files or FileStore())
    return engine, engine.analyse(str(root / "app/src/k.cu"), [Settings(**settings)])


def statuses(analysis):
    return [row.status.label for row in analysis.statuses]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repository/.git").mkdir(parents=True)
    return tmp_path / "repository"


def test_only_the_kernel_that_needs_the_header_is_held_to_warnings(root):
    engine, analysis = analysed(root, {"app/include/sizes.h": SIZES})
    race, overrun = faults(analysis)
    assert statuses(analysis) == ["partial", "checked"]
    assert (race.severity.label, overrun.severity.label) == ("warning", "error")
    assert "the headers in `../include`, which we inferred" in race.message.replace("\\", "/")
    assert not any(each.safe for each in fixes_of(engine, analysis, race))
    [asked] = [each for finding in analysis.findings for each in finding.missing]
    assert (asked.key, asked.suggestion) == ("include-dirs", str(root / "app/include"))
    assert statuses(analysed(root, {}, include_dirs=(asked.suggestion,))[1]) == ["checked", "checked"]


@pytest.mark.parametrize(
    ("texts", "lanes"),
    [
        ({"sizes.h": SIZES}, 96),
        ({"lib/include/sizes.h": SIZES}, 96),
        ({"app/include/sizes.h": SIZES, "other/sizes.h": "#define SIZE 64"}, 96),
        ({"app/include/sizes.h": "#include <base/all.h>", "lib/base/all.h": SIZES}, 96),
        ({"one/sizes.h": SIZES, "other/sizes.h": SIZES}, None),
        ({"../sizes.h": SIZES}, None),
        ({"app/include/sizes.h": "#error not for this build\n" + SIZES}, None),
        ({"app/include/sizes.h": "#include <cute/tensor.hpp>\n" + SIZES}, None),
    ],
)
def test_the_nearest_is_taken_if_it_has_no_rival_and_is_in_the_repository(root, texts, lanes):
    first = analysed(root, texts)[1].variants[0].examined[0]
    assert (first.entry.program.lanes if first.ran else None) == lanes


def test_none_is_looked_for_outside_a_repository(tmp_path):
    assert statuses(analysed(tmp_path, {"app/include/sizes.h": SIZES})[1]) == ["skipped", "checked"]


def test_a_cached_result_lapses_when_a_header_appears(root):
    dependencies = {}
    analysed(root, {}, WatchedFiles(FileStore(), dependencies))
    assert holds(dependencies.items(), lambda question: answer(question, FileStore()))
    (root / "sizes.h").write_text(SIZES)
    assert not holds(dependencies.items(), lambda question: answer(question, FileStore()))
