"""`lanewise schema`: the JSON schema of lanewise.toml, for editors."""

import json
from argparse import Namespace

from lanewise.config.schema import json_schema
from lanewise.rules.registry import RULE_NAMES
from lanewise_server.cli.terminal import CLEAN


def run(arguments: Namespace) -> int:
    print(json.dumps(json_schema(RULE_NAMES), indent=2))
    return CLEAN
