"""Writes docs/rules/ from the rules' docstrings. A test fails when the two differ."""

from pathlib import Path

from lanewise.rules.dispatch.modules import page
from lanewise.rules.registry import RULE_NAMES

FOLDER = Path(__file__).parent.parent / "docs" / "rules"


def pages() -> dict[str, str]:
    rows = (f"| [`{name}`]({name}.md) | {page(name).splitlines()[0]} |\n" for name in RULE_NAMES)
    index = (
        "# Rules\n\n`lanewise rule NAME` prints the same pages. "
        "[What a finding claims](../findings.md) explains the severities.\n\n"
        f"| Rule | Reports |\n|---|---|\n{''.join(rows)}"
    )
    return {"README.md": index} | {f"{name}.md": f"# `{name}`\n\n{page(name).strip()}\n" for name in RULE_NAMES}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
