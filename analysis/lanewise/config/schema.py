"""The JSON schema of lanewise.toml."""

from collections.abc import Iterable
from typing import Any

import msgspec

from lanewise.config.document import FILE_NAME, Document
from lanewise.hardware.targets import target_names


def json_schema(rule_names: Iterable[str]) -> dict[str, Any]:
    _, tables = msgspec.json.schema_components([Document])
    rule = {"$ref": "#/$defs/Rule"}
    target = {"$ref": "#/$defs/Target"}
    for table in tables.values():
        properties = table["properties"]
        for entry in properties.values():
            _drop_null(entry)
        if "target" in properties:
            properties["target"]["anyOf"] = [target, {"type": "array", "items": target}]
        if "severity" in properties:
            properties["select"]["items"] = properties["ignore"]["items"] = properties["severity"]["propertyNames"] = (
                rule
            )
    names = {"Rule": {"enum": sorted(rule_names)}, "Target": {"anyOf": [{"enum": target_names()}, {"type": "string"}]}}
    document = tables.pop("Document") | {"title": FILE_NAME}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **document, "$defs": tables | names}


def _drop_null(entry: dict[str, Any]) -> None:
    """TOML has no null: a key is there or it is not."""
    if entry.get("default", ...) is None:
        del entry["default"]
    choices = [choice for choice in entry.pop("anyOf", ()) if choice != {"type": "null"}]
    if choices:
        entry |= choices[0] if len(choices) == 1 else {"anyOf": choices}
