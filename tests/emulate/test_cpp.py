"""The cases in cpp.cu give the numbers that a C++ compiler does."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import lanewise

HEAD, *SOURCES = re.split(r"(?=^namespace of_)", Path(__file__).with_name("cpp.cu").read_text(), flags=re.MULTILINE)
CASES = {source.split()[1].removeprefix("of_"): source for source in SOURCES}


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_what_a_compiler_does(name, tmp_path):
    (path := tmp_path / "case.cu").write_text(HEAD + CASES[name])
    expected = [row for rows in re.findall(r"// gives (.*)", CASES[name]) for row in json.loads(rows)]
    args = {"out": np.zeros((4, 8)), "in": np.array([3, -7, 200, 0, *range(10, 42)], np.int32)}
    out = lanewise.run(path, grid=1, workgroup_size=4, args=args)["out"]
    assert out[:, : len(expected[0])].tolist() == expected
