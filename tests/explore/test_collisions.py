"""Stores in which lanes collide have their values followed, which takes a new start."""

import math

from lanewise.explore import explorer
from support import analyse, glsl

SOURCE = glsl(
    64,
    """
shared uint s[32], t[4096];
void main() {
    uint lane = gl_LocalInvocationID.x;
    s[lane / 2] = lane;
    for (uint i = 0; i < 4000; i++) { t[i + lane] = s[0]; barrier(); }
}
""",
)


def test_a_long_run_is_given_up_at_once_and_the_findings_are_the_same(monkeypatch):
    def explored(long_run):
        runners, make = [], explorer.Runner
        with monkeypatch.context() as patch:
            patch.setattr(explorer, "LONG_RUN", long_run)
            patch.setattr(explorer, "Runner", lambda *given: runners.append(make(*given)) or runners[-1])
            findings = [(each.rule, each.message) for each in analyse(SOURCE)[1].findings]
        return findings, [each.meter.steps for each in runners]

    (early, (given_up, _)), (late, (finished, _)) = explored(1000), explored(math.inf)
    assert early == late != []
    assert given_up < finished / 2
