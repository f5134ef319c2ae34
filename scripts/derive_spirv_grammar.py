"""Derives lanewise's table of SPIR-V names from the machine-readable grammars of KhronosGroup/SPIRV-Headers.

    python scripts/derive_spirv_grammar.py SPIRV-Headers/include/spirv/unified1/spirv.core.grammar.json COMMIT

The grammars of the extended instruction sets are read from the same directory.
"""

import argparse
import json
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "analysis/lanewise/frontends/spirv/grammar.json"
EXTENDED_SETS = {
    "GLSL.std.450": "extinst.glsl.std.450.grammar.json",
    "NonSemantic.Shader.DebugInfo": "extinst.nonsemantic.shader.debuginfo.grammar.json",
}

Json = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("grammar", type=Path, help="path of spirv.core.grammar.json")
    parser.add_argument("commit", help="the SPIRV-Headers commit that it comes from")
    parser.add_argument("--output", type=Path, default=TABLE)
    arguments = parser.parse_args()
    arguments.output.write_text(render(derive(arguments.grammar, arguments.commit)) + "\n", encoding="utf-8")


def derive(path: Path, commit: str) -> Json:
    core = json.loads(path.read_bytes())
    kinds = core["operand_kinds"]
    version = f"{core['major_version']}.{core['minor_version']} revision {core['revision']}"
    return {
        "source": f"KhronosGroup/SPIRV-Headers {commit}, SPIR-V {version}",
        "copyright": [line for line in core["copyright"] if line],
        "instructions": {
            instruction["opcode"]: row(instruction, "opname", "operands", instruction["class"])
            for instruction in core["instructions"]
        },
        "enumerations": {
            kind["kind"]: {
                int(str(enumerant["value"]), 0): row(enumerant, "enumerant", "parameters")
                for enumerant in kind["enumerants"]
            }
            for kind in kinds
            if "enumerants" in kind
        },
        "masks": [kind["kind"] for kind in kinds if kind["category"] == "BitEnum"],
        "pairs": {kind["kind"]: kind["bases"] for kind in kinds if "bases" in kind},
        "extended": {name: extended_set(path.with_name(file)) for name, file in EXTENDED_SETS.items()},
    }


def extended_set(path: Path) -> dict[int, str]:
    return {entry["opcode"]: entry["opname"] for entry in json.loads(path.read_bytes())["instructions"]}


def row(entry: Json, name_key: str, operands_key: str, category: str = "") -> list[Any]:
    """The fields of `grammar.Entry` in order, less the empty ones at the end."""
    operands = [
        trimmed([operand["kind"], operand.get("name", ""), operand.get("quantifier", "")])
        for operand in entry.get(operands_key, [])
    ]
    names = [entry[name_key], *entry.get("aliases", [])]
    return trimmed([names, operands, category, entry.get("capabilities", []), entry.get("extensions", [])])


def trimmed(fields: list[Any]) -> list[Any]:
    while not fields[-1]:
        fields.pop()
    return fields


def render(value: Any) -> str:
    """JSON with one entry a line, so that an update reads as a short diff."""
    if not isinstance(value, dict):
        return json.dumps(value, separators=(",", ":"))
    return "{\n" + ",\n".join(f'"{key}":{render(item)}' for key, item in value.items()) + "\n}"


if __name__ == "__main__":
    main()
