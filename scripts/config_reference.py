"""Generate docs/config.md from the attribute docstrings of the settings in `cutline.config`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import get_origin

from pydantic.fields import FieldInfo

from cutline.config import Settings
from cutline.config.config_table import ConfigTable
from cutline.config.load import find_table_types

INTRODUCTION = """\
# Config reference

<!-- Generated from cutline/config by `./run docs`. -->

`report.toml` needs `data.path`, `data.label`, and `[prices]` or `[ablation]`. Paths are relative
to the file, and an unknown key is an error. `--set KEY=VALUE` overrides a setting for one run.

```toml
[data]
path = "churn.csv"
label = "left"
score = "new_model"

[prices]
false_positive = 25
false_negative = "3 * monthly_fee"

[capacity]
share = 0.1

[scenarios]
"A dearer offer" = { false_positive = 40 }
```
"""


def read_descriptions(table_type: type[ConfigTable]) -> dict[str, str]:
    """Return each field's attribute docstring. Raise `ValueError` if a field has none.

    pydantic's `use_attribute_docstrings` would parse the source on every start of the CLI.
    """
    descriptions = {}
    for base in reversed(table_type.__mro__):
        if issubclass(base, ConfigTable):
            (definition,) = ast.parse(inspect.getsource(base)).body
            for statements in pairwise(ast.iter_child_nodes(definition)):
                match statements:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                        descriptions[name] = " ".join(docstring.split())
    if missing := [name for name in table_type.model_fields if not descriptions.get(name)]:
        raise ValueError(f"{table_type.__name__} has no attribute docstring for fields {missing}")
    return descriptions


def format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, "", (), {}):
        return ""
    return f"`{json.dumps(field.default)}`"


def format_table_header(key: str, field: FieldInfo) -> str:
    if get_origin(field.annotation) is dict:
        return f"[{key}.NAME]"
    return f"[[{key}]]" if get_origin(field.annotation) is tuple else f"[{key}]"


def iter_key_rows(table_type: type[ConfigTable]) -> Iterator[str]:
    descriptions = read_descriptions(table_type)
    for name, field in table_type.model_fields.items():
        if not any(find_table_types(field.annotation)):
            yield f"| `{field.alias or name}` | {format_default(field)} | {descriptions[name]} |"


def iter_sections(parent_type: type[ConfigTable], prefix: str = "") -> Iterator[str]:
    """Yield a Markdown section for each table nested in `parent_type`, depth first."""
    descriptions = read_descriptions(parent_type)
    listed_types: list[type[ConfigTable]] = []
    for name, field in parent_type.model_fields.items():
        for table_type in find_table_types(field.annotation):
            yield f"## `{format_table_header(prefix + name, field)}`\n\n{descriptions[name]}\n"
            # The keys of a base class were already listed with its subclass.
            if not any(issubclass(listed_type, table_type) for listed_type in listed_types):
                rows = "\n".join(iter_key_rows(table_type))
                yield f"| Key | Default | Description |\n|---|---|---|\n{rows}\n"
            listed_types.append(table_type)
            yield from iter_sections(table_type, f"{prefix}{name}.")


def render_config_reference() -> str:
    return "\n".join([INTRODUCTION, *iter_sections(Settings)])
