"""The Spanish catalog against the messages in the source, extracted by AST."""

import ast
import re
import tomllib
from collections import Counter
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest

import cutline
from cutline.config.economics import VolumeSettings
from cutline.localization import build_catalog_key, load_catalog
from cutline.templates import TEMPLATES

PACKAGE = Path(cutline.__file__).parent
CATALOG_FILES = {
    file.stem: tomllib.loads(file.read_text(encoding="utf-8"))
    for file in (TEMPLATES / "locales" / "es" / "messages").glob("*.toml")
}
MODULES = {
    file.relative_to(PACKAGE).as_posix(): ast.parse(file.read_bytes())
    for file in PACKAGE.rglob("*.py")
}
NODES = [(path, node) for path, module in MODULES.items() for node in ast.walk(module)]


def get_name(node):
    return getattr(node, "id", None) or getattr(node, "attr", "")


def extract_key(template):
    literal_parts = [""]
    for part in template.values:
        if isinstance(part, ast.Constant):
            literal_parts[-1] += part.value
        else:
            literal_parts.append("")
    return build_catalog_key(literal_parts)


def extract_template_keys():
    keys = {extract_key(node) for _, node in NODES if isinstance(node, ast.TemplateStr)}
    return {key for key in keys if re.search("[A-Za-z]", key)}


def list_placeholder_indices(text):
    fields = [field for _, field, _, _ in Formatter().parse(text) if field is not None]
    return sorted({int(field or index) for index, field in enumerate(fields)})


def find_error_classes():
    classes = [node for _, node in NODES if isinstance(node, ast.ClassDef)]
    names, previous_names = {"CutlineError"}, set()
    while names != previous_names:
        previous_names = set(names)
        names |= {node.name for node in classes if names & set(map(get_name, node.bases))}
    return names


def iter_literal_text(node):
    """Yield the text outside any t-string that the value of the expression `node` can contain."""
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.TemplateStr(values=parts):
            for part in parts:
                if isinstance(part, ast.Interpolation):
                    # A literal without a space is a config key or value.
                    yield from (text for text in iter_literal_text(part.value) if " " in text)
        case ast.JoinedStr(values=parts) | ast.BoolOp(values=parts) | ast.List(elts=parts):
            for part in parts:
                yield from iter_literal_text(part)
        case ast.FormattedValue(value=value):
            yield from iter_literal_text(value)
        case ast.IfExp(body=first, orelse=second) | ast.BinOp(left=first, right=second):
            yield from iter_literal_text(first)
            yield from iter_literal_text(second)
        case ast.Call(func=ast.Attribute(attr="join" | "format", value=text), args=arguments):
            for part in (text, *arguments):
                yield from iter_literal_text(part)


def find_untranslatable_messages(nodes):
    """Return the literal text that is passed as the message of an error, warning or prompt."""
    error_classes = find_error_classes()
    sinks = {*error_classes, "create_error", "build_error", "warning", "show_progress", "print"}
    sinks |= {"CommandResult", "ArgumentTypeError", "get_text"}
    return [
        f"{path}:{node.lineno}: {text}"
        for path, node in nodes
        if isinstance(node, ast.Call) and node.args
        if (name := get_name(node.func)) in sinks
        or (name == "ValueError" and path.startswith("config/"))
        for text in iter_literal_text(node.args[0])
        if re.search("[A-Za-z]{2}", text)
    ]


def test_catalog_covers_all_templates():
    assert sorted(extract_template_keys() - load_catalog("es").keys()) == []


def test_catalog_has_no_unused_keys():
    used_keys = extract_template_keys() | CATALOG_FILES["terms"].keys()
    assert sorted(load_catalog("es").keys() - used_keys) == []


def test_catalog_files_have_disjoint_keys():
    counts = Counter(key for entries in CATALOG_FILES.values() for key in entries)
    assert [key for key, count in counts.items() if count > 1] == []


def test_literal_terms_and_periods_have_translation():
    terms = {
        node.args[0].value
        for _, node in NODES
        if isinstance(node, ast.Call) and get_name(node.func) == "Term"
        if isinstance(node.args[0], ast.Constant)
    }
    periods = get_args(VolumeSettings.model_fields["period"].annotation)
    assert "the table" in terms and "month" in periods
    terms |= {*periods, *(f"{period}s" for period in periods)}
    assert terms - CATALOG_FILES["terms"].keys() == set()


def test_translations_have_same_placeholders():
    for key, translation in load_catalog("es").items():
        indices = list_placeholder_indices(key)
        assert list_placeholder_indices(translation) == indices, key
        translation.format(*indices)  # raises if {} and {0} are mixed


def test_translations_keep_flags_config_keys_and_outer_whitespace():
    pattern = r"--[a-z-]+|\b(?:data|prices|report|email)\.\w+|\[[a-z]+\]|^\s+|\s+$"
    for key, translation in load_catalog("es").items():
        assert set(re.findall(pattern, translation)) == set(re.findall(pattern, key)), key


def test_message_arguments_contain_no_literal_text():
    assert find_untranslatable_messages(NODES) == []


@pytest.mark.parametrize(
    "source",
    [
        'raise InputError("No rows.")',
        'raise ColumnError(f"{name} is empty.")',
        'raise CutlineError(get_text(t"{name}: ") + "failed")',
        'raise InputError(t"{name} {"is empty" if is_empty else ""}")',
        'log.warning("Kept %s.", path)',
    ],
)
def test_literal_message_text_is_detected(source):
    assert find_untranslatable_messages(("new.py", node) for node in ast.walk(ast.parse(source)))


def test_template_constant_is_not_interpolated_in_f_string():
    constants = {
        get_name(node.targets[0])
        for module in MODULES.values()
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.TemplateStr)
    }
    assert [
        f"{path}:{node.lineno}"
        for path, node in NODES
        if isinstance(node, ast.FormattedValue) and get_name(node.value) in constants
    ] == []


def test_translate_is_not_called_at_import_time():
    def iter_import_time_nodes(node):
        yield node
        is_function = isinstance(node, ast.FunctionDef | ast.Lambda)
        for child in [node.args] if is_function else ast.iter_child_nodes(node):
            yield from iter_import_time_nodes(child)

    assert [
        f"{path}:{node.lineno}"
        for path, module in MODULES.items()
        for node in iter_import_time_nodes(module)
        if isinstance(node, ast.Call) and get_name(node.func) == "get_text"
    ] == []
