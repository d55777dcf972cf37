"""Render a document as one HTML page, which needs no other file and runs no script."""

import base64
from collections.abc import Callable
from pathlib import Path

import jinja2
lazy from latex2mathml import converter

from ampverify.report.document import Document, Figure
from ampverify.stats.results import combine_verdicts


def render_formula(latex: str) -> str:
    """Return a LaTeX formula as MathML, which browsers typeset without a script or a download."""
    return converter.convert(latex, display="block")


def render_html(document: Document, render_svg: Callable[[Figure], bytes]) -> bytes:
    """Return the page as UTF-8, with each figure embedded as `render_svg` draws it."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template_name = "claims.html" if document.statements else "page.html"
    template = jinja2.Environment(loader=loader, autoescape=True).get_template(template_name)
    page = template.render(
        document=document,
        verdict=combine_verdicts(document.results),
        encode_figure=lambda figure: base64.b64encode(render_svg(figure)).decode(),
        render_formula=render_formula,
    )
    return page.encode(errors="replace")
