import re

import pytest

from lanewise.findings import Severity
from lanewise.rules.registry import COST_RULES, RULE_NAMES, page
from support import analyse

SUFFIXES = {"glsl": ".comp", "cuda": ".cu", "hlsl": ".hlsl", "slang": ".slang", "spirv": ".spvasm", "spvasm": ".spvasm"}


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_the_first_example_breaks_the_rule_and_the_second_is_mended(rule):
    faulty, mended = (
        analyse(source, SUFFIXES[language])[1].findings
        for language, source in re.findall(r"```(\w+)\n(.*?)```", page(rule), re.DOTALL)
    )
    assert rule in [finding.rule for finding in faulty]
    serious = [each for each in mended if each.severity > Severity.HINT and each.rule not in COST_RULES]
    assert serious + [each for each in mended if each.rule == rule] == []
