"""Render a tree as text or SVG, from each vertex's (parent, is yellow) pair and label."""

from collections.abc import Iterator, Sequence

Rows = Sequence[tuple[int, bool]]
_SPACING_PIXELS = 36
_GOLDEN_ANGLE = 137  # degrees of hue; keeps consecutive labels far apart


def _list_children(rows: Rows) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in rows]
    for k, (parent, _) in enumerate(rows[1:], start=1):
        children[parent].append(k)
    return children


def render_text(rows: Rows, labels: Sequence[int] = ()) -> str:
    """Render the tree with box-drawing characters. A yellow edge is a double line."""
    children = _list_children(rows)

    def render_lines(k: int, indent: str) -> Iterator[str]:
        for child in children[k]:
            last = child == children[k][-1]
            connector = ("╘═" if last else "╞═") if rows[child][1] else "└─" if last else "├─"
            yield f"{indent}{connector}{labels[child] if labels else 'o'}"
            yield from render_lines(child, indent + ("  " if last else "│ "))

    return "\n".join([str(labels[0]) if labels else "o", *render_lines(0, "")])


def render_svg(rows: Rows, labels: Sequence[int] = ()) -> str:
    """Render the tree as SVG. Vertices with the same label have the same colour."""
    children, positions = _list_children(rows), {}

    def lay_out_subtree(k: int, left: int, depth: int) -> int:
        right = left
        for child in children[k]:
            right = lay_out_subtree(child, right, depth + 1)
        right = max(right, left + 1)
        positions[k] = (
            (left + right) * _SPACING_PIXELS // 2,
            depth * _SPACING_PIXELS + _SPACING_PIXELS // 2,
        )
        return right

    width, shapes = lay_out_subtree(0, 0, 0) * _SPACING_PIXELS, []
    for k, (parent, yellow) in enumerate(rows[1:], start=1):
        colour = "goldenrod" if yellow else "steelblue"
        path = "M{} {}L{} {}".format(*positions[parent], *positions[k])
        shapes.append(f'<path d="{path}" stroke="{colour}" stroke-width="2"/>')
    for k, (x, y) in positions.items():
        fill = f"hsl({_GOLDEN_ANGLE * labels[k] % 360},70%,80%)" if labels else "white"
        shapes.append(f'<circle cx="{x}" cy="{y}" r="10" fill="{fill}" stroke="grey"/>')
        if labels:
            shapes.append(f'<text x="{x}" y="{y + 4}" text-anchor="middle">{labels[k]}</text>')
    size = (
        f'width="{width}" height="{max(y for _, y in positions.values()) + _SPACING_PIXELS // 2}"'
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-size="11">{"".join(shapes)}</svg>'
