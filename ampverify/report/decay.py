"""The plots of `verify`: how each case and control of a claim scales with the size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ampverify.report.document import Figure, Section, Series
from ampverify.stats.results import CheckResult, Decay, Role

# In the order of the legend. A result has no role if `--case` selected it.
_ROLE_LABELS: dict[Role | None, str] = {
    "example": "fixed cases",
    "control": "controls",
    "drawn": "drawn cases",
    None: "case",
}


def _iterate_decays(result: CheckResult) -> Iterator[tuple[Role | None, Decay]]:
    """Yield each decay once. A result may repeat that of the part which it summarises."""
    nested = [entry for part in result.parts for entry in _iterate_decays(part)]
    yield from nested
    if result.decay and all(repr(decay) != repr(result.decay) for _, decay in nested):
        yield result.role, result.decay


def _build_curve(label: str, decay: Decay) -> Series | None:
    """Divide by the first value, so that slopes can be compared. Zeros have no logarithm."""
    pairs = zip(decay.sizes, decay.values, strict=True)
    points = [(size, abs(value)) for size, value in pairs if value and abs(value) > 0]
    if len(points) < 2:
        return None
    sizes, values = zip(*points, strict=True)
    return Series(label, "curve", list(sizes), [value / values[0] for value in values])


def _build_figure(entries: Sequence[tuple[Role | None, Decay]]) -> Figure:
    _, first_decay = entries[0]
    curves = []
    guide_ends: dict[tuple[float | None, float], float] = {}  # by exponent and first size
    for role, label in _ROLE_LABELS.items():
        for decay in (decay for entry_role, decay in entries if entry_role == role):
            if curve := _build_curve(label, decay):
                curves.append(curve)
                key = decay.exponent, curve.x[0]
                guide_ends[key] = max(guide_ends.get(key, 0), curve.x[-1])
    variable = first_decay.variable
    guides = [
        Series(f"{variable}^{exponent:g}", "guide", [start, end], [1, (end / start) ** exponent])
        for (exponent, start), end in guide_ends.items()
        if exponent is not None
    ]
    y_label = f"relative to the smallest {variable}"
    return Figure(first_decay.quantity, variable, y_label, curves + guides, log="xy")


def build_decay_sections(results: Sequence[CheckResult]) -> list[Section]:
    """Return a section, headed by its id, for each result that has measurements behind a rate."""
    sections = []
    for result in results:
        entries_by_axes = defaultdict(list)
        for role, decay in _iterate_decays(result):
            entries_by_axes[decay.quantity, decay.variable].append((role, decay))
        figures = [f for f in map(_build_figure, entries_by_axes.values()) if f.lines]
        if figures:
            text = "Each curve is divided by its first value. A dashed line has the claimed slope."
            sections.append(Section(result.id, text, figures))
    return sections
