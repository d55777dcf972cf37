"""Sphinx settings for `nox -s docs`. The build needs no network access."""

from importlib.metadata import version as get_version
from typing import Any

from sphinx.application import Sphinx

project = "ampverify"
release = get_version(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
html_theme = "furo"
html_show_copyright = False
html_show_sourcelink = False

# Give headings the anchors that they have in a repository browser, so one link serves both.
myst_heading_anchors = 3
smartquotes = False  # it would turn the `--` of an option into a dash

default_role = "code"  # docstrings quote names in single backticks
autodoc_typehints = "none"  # the Parameters sections state the types
autosummary_ignore_module_all = False
napoleon_google_docstring = False
napoleon_use_ivar = True  # otherwise a field and its Attributes entry are duplicate objects
napoleon_use_rtype = False


def skip_tuple_field(
    app: Sphinx, scope: str, name: str, member: Any, skip: bool, options: Any
) -> bool | None:
    """Omit a named tuple's field accessors, since its Attributes section describes the fields."""
    return True if type(member).__name__ == "_tuplegetter" else None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_tuple_field)
