"""The kernels of one file, shared among cores, give what one core gives."""

import os
import sys

import pytest

from lanewise.engine import emulation, running
from lanewise.explore import explorer
from lanewise_server.cli import parts, sharing
from lanewise_server.cli.main import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a fork")
HEADER = "__device__ float across(float* s, int by) { return s[threadIdx.x + by]; }\n"
SOURCE = """#include "across.cuh"
template <int BY> __global__ void shift(float* out, int n) {
    __shared__ float s[66];
    for (int i = 0; i < n; i++) {
        s[threadIdx.x] = out[i];
        if (BY % 2) __syncthreads();
        out[threadIdx.x / BY] = across(s, BY);  // lanewise: ignore uninitialized-read
        __syncthreads();
    }
}
__global__ void fine(float* out) { out[threadIdx.x] = 1; }  // lanewise: ignore out-of-bounds
void launch(float* out) {
    fine<<<2, 64>>>(out);
    shift<1><<<1, 64>>>(out, 3);
    shift<2><<<1, 64>>>(out, 3);
    shift<3><<<1, 64>>>(out, 3);
    shift<4><<<1, 64>>>(out, 3);
    shift<5><<<1, 64>>>(out, 3);
}
"""


@pytest.fixture
def report(write, capsys, monkeypatch):
    """What `check` prints, and how many kernels other processes examined for it."""
    write("across.cuh", HEADER)
    write("a.cu", SOURCE)
    monkeypatch.setattr(sharing, "WORTH_SECONDS", -1)
    results = []
    monkeypatch.setattr(parts, "examined_on", lambda *given: results.append(sharing.examined_on(*given)) or results[-1])

    def report(jobs, output_format="concise"):
        results.clear()
        status = run(["check", "a.cu", "--no-cache", "--jobs", str(jobs), "--output-format", output_format])
        return (status, *capsys.readouterr()), sum(len(summaries) for _, summaries in results)

    return report


@pytest.mark.parametrize("output_format", ["concise", "full"])
def test_several_cores_print_what_one_prints(report, output_format):
    (alone, _), (shared, elsewhere) = report(1, output_format), report(3, output_format)
    assert "missing-barrier" in alone[1]
    assert "across.cuh" in alone[1]
    assert shared == alone
    assert elsewhere > 1


def test_fixes_are_still_verified_where_they_are_cheap(report, monkeypatch):
    monkeypatch.setattr("lanewise_server.cli.commands.check.SPARE_WORK", 10**6)
    verified = []
    monkeypatch.setattr(parts, "_add_fixes", lambda job, engine, analysis, *rest: verified.append(analysis))
    report(2, "full")
    assert [len(each.kernels) for each in verified] == [6]


@pytest.mark.parametrize(("module", "steps"), [(explorer, 40), (emulation, 1)])
def test_a_files_budget_ends_at_the_same_kernel(report, monkeypatch, module, steps):
    plenty = report(1)[0]
    monkeypatch.setattr(explorer, "LATE_STEPS", 5)
    monkeypatch.setattr(module, "FILE_STEPS", steps)
    alone = report(1)[0]
    assert alone != plenty
    assert report(5)[0] == alone


@pytest.mark.parametrize("failure", [lambda: os._exit(1), lambda: 1 / 0])
def test_a_kernel_that_another_process_fails_on_is_examined_again(report, monkeypatch, failure):
    own, alone, expected = os.getpid(), running.alone, report(1)
    monkeypatch.setattr(running, "alone", lambda *given: alone(*given) if os.getpid() == own else failure())
    assert report(2) == expected


def test_one_process_does_it_all_where_no_other_can_be_started(report, monkeypatch):
    def refuse():
        raise BlockingIOError

    expected = report(1)
    monkeypatch.setattr(os, "fork", refuse)
    assert report(2) == expected
