"""Step numbers as text."""

from collections.abc import Iterable
from itertools import groupby

_MIN_RANGE_LENGTH = 3


def format_steps(steps: Iterable[int]) -> str:
    """Return text such as "step 2" or "steps 2, 5 to 9"."""
    numbers, items = sorted(set(steps)), []
    for _, group in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        consecutive = [number for _, number in group]
        if len(consecutive) >= _MIN_RANGE_LENGTH:
            items.append(f"{consecutive[0]} to {consecutive[-1]}")
        else:
            items += map(str, consecutive)
    return f"{'step' if len(numbers) == 1 else 'steps'} {', '.join(items)}"
