"""The table of settings in docs/gate.md. `python -m ampverify.gate.settings_table` prints it."""

from ampverify.gate.settings import group_declarations
from ampverify.models.setting import Setting


def _format_values(setting: Setting) -> str:
    if setting.limits is not None:
        return " to ".join(f"{limit:g}" for limit in setting.limits)
    if setting.choices is not None:
        return ", ".join(f"`{choice}`" for choice in setting.choices)
    return "true, false" if setting.value_type is bool else ""


def format_settings_table() -> str:
    """Return a Markdown table with one row per declaration of a setting."""
    lines = ["| setting | models | values | default | meaning |", "|---|---|---|---|---|"]
    for name, declarations in group_declarations().items():
        for setting, model_names in declarations.items():
            models, values = ", ".join(model_names) or "all", _format_values(setting)
            cells = [f"`{name}`", models, values, setting.default_text, setting.description]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(format_settings_table())
