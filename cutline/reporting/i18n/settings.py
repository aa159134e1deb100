"""Localized display of report.toml settings, for the appendix and the site history."""

from collections.abc import Mapping

from .translator import Translator

USER_KEYED_TABLES = ("actions", "scenarios", "derived", "params", "bases", "missing", "direction")
UNGROUPED_NUMBER_KEYS = ("seed", "seeds")  # identifiers, formatted without digit grouping


def format_setting_value(key: str, value: object, translator: Translator) -> str:
    """Format the `value` of a key or table. User-defined names and strings are not translated, and
    `ideas` is omitted because it is tabulated separately.
    """
    if isinstance(value, Mapping):
        entries = {name: item for name, item in value.items() if name != "ideas"}
        return "; ".join(
            format_setting_entry(key, name, item, translator) for name, item in entries.items()
        )
    if isinstance(value, list):
        return ", ".join(format_setting_value(key, item, translator) for item in value) or "–"
    if isinstance(value, bool):
        return translator("settings.true" if value else "settings.false")
    if isinstance(value, int | float):
        return (
            str(value) if key in UNGROUPED_NUMBER_KEYS else translator.formats.format_exact(value)
        )
    if value is None:
        return "–"
    return (
        translator.formats.format_date(str(value))
        if key == "date"
        else format_choice(key, str(value), translator)
    )


def format_setting_name(dotted_key: str, translator: Translator) -> str:
    """Return the label of `dotted_key`, such as "Volume: period" for `volume.period`."""
    table, *names = dotted_key.split(".")
    labels = (
        format_key_label(outer, name, translator)
        for outer, name in zip([table, *names], names, strict=False)
    )
    return f"{translator.sentences.get(f'setting.{table}', table)}: {', '.join(labels)}"


def format_key_label(table: str, name: str, translator: Translator) -> str:
    is_user_key = table in USER_KEYED_TABLES
    return (
        translator("quoted", text=name)
        if is_user_key
        else translator.sentences.get(f"settings.key.{name}", name)
    )


def format_setting_entry(table: str, name: str, value: object, translator: Translator) -> str:
    label, key = format_key_label(table, name, translator), name
    if table in USER_KEYED_TABLES:
        key = "" if isinstance(value, Mapping) else table
    text = format_setting_value(key, value, translator)
    return f"{label} ({text})" if isinstance(value, Mapping) else f"{label}: {text}"


def format_choice(key: str, value: str, translator: Translator) -> str:
    """Translate `value` if it is an enumerated choice of `key`, else quote it."""
    message_key = f"settings.choice.{key}.{value}"
    return (
        translator(message_key)
        if message_key in translator.sentences
        else translator("quoted", text=value)
    )
