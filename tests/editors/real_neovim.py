"""Drives a headless Neovim with the documented set-up. `.ci/editors` installs it and runs this."""

import json
import subprocess
from pathlib import Path

from lsp.kit import MENDED, OVERRUN
from lsp.test_formulas import TILES

HERE = Path(__file__).parent
SETUP = HERE.parents[1] / "editors/neovim/lanewise.lua"


def test_diagnostic_hover_fix_and_clear(tmp_path, environment):
    shader = tmp_path / "overrun.comp"
    shader.write_text(OVERRUN)
    (tiles := tmp_path / "tiles.comp").write_text(TILES)
    command = ["nvim", "--headless", "--clean", "-u", SETUP, "-l", HERE / "neovim_session.lua", shader, tiles]
    session = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)
    assert session.returncode == 0, session.stderr

    seen = json.loads(session.stdout)
    assert seen["filetypes"] == seen["served"]
    assert seen["codes"] == ["out-of-bounds"]
    (last_row,) = (line for line in seen["hover"] if "240-247" in line)
    assert len(last_row) <= 78
    assert seen["text"] == MENDED
    assert seen["lens"].startswith("computes c.data[m,n] = a[m,k] * b[n,k]")
