"""`lanewise rule`: the list of rules, or one rule's page."""

from argparse import Namespace

from lanewise.config.errors import unknown_name
from lanewise.rules.dispatch.modules import page
from lanewise.rules.registry import RULE_NAMES
from lanewise_server.cli.terminal import CLEAN, UsageError


def run(arguments: Namespace) -> int:
    if arguments.name is None:
        width = max(map(len, RULE_NAMES))
        for name in RULE_NAMES:
            print(f"{name:{width}}  {page(name).splitlines()[0]}")
    elif arguments.name in RULE_NAMES:
        print(f"# {arguments.name}\n\n{page(arguments.name).strip()}")
    else:
        raise UsageError(unknown_name("rule", arguments.name, RULE_NAMES))
    return CLEAN
