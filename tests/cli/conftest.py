import io
import json
import sys
from types import SimpleNamespace

import pytest

from lanewise_server.cli.main import run


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in an empty folder, which is also the working directory."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def lanewise(write, capsysbinary, monkeypatch):
    """Runs a command in this process."""
    for name in ("FORCE_COLOR", "NO_COLOR", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)

    def lanewise(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = run([*words, "--jobs", "1"] if words[0] == "check" else words)
        except SystemExit as stop:
            status = stop.code
        out, err = capsysbinary.readouterr()
        return SimpleNamespace(status=status, raw=out, out=out.decode(errors="replace"), err=err.decode())

    return lanewise


@pytest.fixture
def check(lanewise):
    """Runs `check` for its JSON report."""

    def check(*words, **options):
        result = lanewise("check", "--output-format", "json", *words, **options)
        result.report = json.loads(result.out)
        result.findings = result.report["findings"]
        result.found = [(each["path"], each["line"], each["rule"]) for each in result.findings]
        result.paths = [each["path"].replace("\\", "/") for each in result.report["files"]]
        return result

    return check
