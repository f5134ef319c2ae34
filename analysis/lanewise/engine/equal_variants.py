"""Tells variants that lower to the same programs, so that one analysis can serve them all."""

from collections.abc import Sequence

from lanewise.engine.analysis import Variant
from lanewise.engine.dependencies import digest
from lanewise.ir.fingerprints import fingerprint


def meaning_of(variants: Sequence[Variant]) -> bytes:
    """Of all that the rules are given. Empty: it cannot be told."""
    parts = []
    for variant in variants:
        translation, settings = variant.translation, variant.settings
        inactive = translation.expansion.inactive if translation.expansion else ()
        lowered = translation.entries, translation.findings, translation.sources, inactive
        # Where there are several, findings are labelled with their names.
        parts.append((lowered, digest(settings.target), settings.matrix_shape, len(variants) > 1 and settings.variant))
    return fingerprint(parts) or b""
