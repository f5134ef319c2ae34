import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from lanewise.config.project import Project
from lanewise.config.schema import json_schema
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.spans import SourceFile

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "lanewise.schema.json").read_text())
PAGES = "".join(
    (ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("configuration", "projects", "hopper", "ci")
)


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(json_schema(RULE_NAMES))) == SCHEMA, "run: lanewise schema > lanewise.schema.json"


@pytest.mark.parametrize("text", re.findall(r"```toml\n(.*?)```", PAGES, re.DOTALL), ids=lambda text: text[:20])
def test_the_examples_in_the_docs_are_valid(text):
    jsonschema.validate(tomllib.loads(text), SCHEMA)
    assert Project(SourceFile(str(ROOT / "lanewise.toml"), text), RULE_NAMES).document.version == 1


@pytest.mark.parametrize("text", ["define.A = 1", "ignore = ['nothing']", "severity.nothing = 'hint'", "[[files]]"])
def test_the_schema_refuses_mistakes(text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomllib.loads(text), SCHEMA)
