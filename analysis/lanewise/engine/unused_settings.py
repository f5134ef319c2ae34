"""Tells a name under `set` that no kernel has. Who gave it knows which files it applies to."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from lanewise.engine.analysis import Variant

RULE = "unused-setting"


class Usage(Struct, frozen=True):
    """What one file makes of the names that it is given."""

    has_kernels: bool = False
    lacking: frozenset[str] = frozenset()  # Given, and in none of its variants.
    offered: frozenset[str] = frozenset()  # Where some are lacking: the names that it would take.
    macros: frozenset[str] = frozenset()  # Those of `lacking` that are macros.


def usage_of(variants: Sequence[Variant], names: Iterable[str]) -> Usage:
    translations = [variant.translation for variant in variants]
    offered = frozenset().union(*[each.settable.names for each in translations])
    unasked = set(names) - offered
    lacking = frozenset(name for name in unasked if not any(each.settable.may_have(name) for each in translations))
    has_kernels = any(each.entries for each in translations)
    if not lacking:
        return Usage(has_kernels)
    expansions = [each.expansion for each in translations if each.expansion]
    macros = {
        name for name in lacking for each in expansions if name in each.macros or name in each.undefined_conditions
    }
    return Usage(
        has_kernels, lacking, offered.union(*[each.settable.names for each in translations]), frozenset(macros)
    )


def complaint(name: str, usages: Sequence[Usage]) -> str | None:
    """`usages` are those of all the files that the setting applies to."""
    if not any(each.has_kernels for each in usages) or not all(name in each.lacking for each in usages):
        return None
    from difflib import get_close_matches

    problem = f"`{name}` is set, but no kernel that the setting applies to has it."
    if any(name in each.macros for each in usages):
        return f"{problem} It is a macro: give it with -D, or under `defines`."
    offered = {other.lower(): other for each in usages for other in sorted(each.offered) if other != name}
    nearest = [] if name.isdecimal() else get_close_matches(name.lower(), sorted(offered), n=1, cutoff=0.5)
    return f"{problem} Did you mean `{offered[nearest[0]]}`?" if nearest else problem
