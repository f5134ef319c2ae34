"""Numbers as people read them."""

from collections.abc import Iterable, Sequence


def number_ranges(numbers: Iterable[int]) -> str:
    """A set, as in "0-7", "0, 4, ... 28" or "0-3, 16-19"."""
    ordered = sorted(set(numbers))
    runs: list[list[int]] = []
    for number in ordered:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    if len(runs) > 4 and is_progression(ordered):
        return f"{ordered[0]}, {ordered[1]}, ... {ordered[-1]}"
    parts = [str(low) if low == high else f"{low}-{high}" for low, high in runs]
    return ", ".join(parts if len(parts) <= 8 else [*parts[:6], f"... {parts[-1]}"])


def is_progression(numbers: Sequence[int]) -> bool:
    return len({numbers[at + 1] - numbers[at] for at in range(len(numbers) - 1)}) == 1
