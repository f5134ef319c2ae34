"""Each rule's page as a file in the user's cache, for diagnostics to link to."""

import logging
from functools import cache

from platformdirs import user_cache_path

from lanewise.rules.dispatch.modules import page
from lanewise.rules.registry import RULE_NAMES

logger = logging.getLogger(__name__)


@cache
def page_uri(rule: str) -> str | None:
    """None where the cache cannot be written: no link is better than a dead one."""
    if rule not in RULE_NAMES:
        return None
    path = user_cache_path("lanewise") / "rules" / f"{rule}.md"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {rule}\n\n{page(rule)}", encoding="utf-8")
    except OSError as error:
        logger.warning("Cannot write the page of %s: %s", rule, error)
        return None
    return path.as_uri()
