import re
import runpy
from pathlib import Path

import pytest

from lanewise.findings import Severity
from lanewise.hardware.targets import load_target
from lanewise.rules.dispatch.modules import page
from lanewise.rules.registry import COST_RULES, RULE_NAMES
from support import analyse

SUFFIXES = {
    "glsl": ".comp",
    "cuda": ".cu",
    "hlsl": ".hlsl",
    "slang": ".slang",
    "ptx": ".ptx",
    "spirv": ".spvasm",
    "spvasm": ".spvasm",
}


def findings(source, suffix, text):
    target = re.search(r"With `--target ([\w-]+)`:", text)
    analysis = analyse(source, suffix, target=target and load_target(target[1]))[1]
    return analysis.findings + analysis.unused_suppressions


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_the_first_example_breaks_the_rule_and_the_second_is_mended(rule):
    faulty, mended = (
        findings(source, SUFFIXES[language], page(rule))
        for language, source in re.findall(r"```(\w+)\n(.*?)```", page(rule), re.DOTALL)
    )
    assert rule in [finding.rule for finding in faulty]
    serious = [each for each in mended if each.severity > Severity.HINT and each.rule not in COST_RULES]
    assert serious + [each for each in mended if each.rule == rule] == []


def test_the_docs_hold_the_present_pages():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "write_rule_pages.py"))
    written = {path.name: path.read_text(encoding="utf-8") for path in script["FOLDER"].iterdir()}
    assert written == script["pages"](), "run scripts/write_rule_pages.py"
