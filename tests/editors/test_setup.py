"""What can be checked without the editors. The tests in real_*.py need them, and `.ci/editors` runs those."""

import json
from pathlib import Path

from lanewise_server import __version__

ROOT = Path(__file__).parents[2]


def test_the_manual_shows_the_neovim_setup_that_is_tested():
    setup = (ROOT / "editors/neovim/lanewise.lua").read_text()
    assert f"```lua\n{setup}```" in (ROOT / "docs/editors.md").read_text(encoding="utf-8")


def test_the_extension_has_the_version_of_the_wheel_that_it_bundles():
    assert json.loads((ROOT / "vscode-extension/package.json").read_text())["version"] == __version__


def test_the_lock_file_works_with_any_registry():
    packages = json.loads((ROOT / "vscode-extension/package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
