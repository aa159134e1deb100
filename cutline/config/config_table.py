"""The base class and field types of all report.toml tables."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from cutline.localization import get_text
from cutline.urls import is_url_like

MAX_MAGNITUDE = 1e15  # near the largest magnitude at which a float resolves integers
MIN_MAGNITUDE = 1e-15


class ConfigTable(BaseModel):
    """One table of the config. A validator's `ValueError` is displayed after the key's name.

    Each field's attribute docstring is its description in docs/config.md.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        defer_build=True,
    )


def ensure_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def resolve_local_path(path: Path, info: ValidationInfo) -> Path:
    directory: Path = (info.context or {}).get("folder", Path())
    if is_url_like(directory / path):
        raise ValueError(get_text(t"takes a local path, not an address"))
    return directory / path.expanduser()


def validate_number(value: Any) -> Any:
    """Reject values that pydantic would coerce silently: `true` to 1, and "1.500" to 1.5."""
    if isinstance(value, bool | str):
        raise ValueError(get_text(t"must be a number, without quotes or thousands separators"))
    return validate_magnitude(value) if isinstance(value, int | float) else value


def validate_magnitude(number: float) -> float:
    if number and not MIN_MAGNITUDE <= abs(number) <= MAX_MAGNITUDE and abs(number) < math.inf:
        problem = t"is too large" if abs(number) > 1 else t"is too small"
        raise ValueError(
            get_text(
                t"{problem} to compute with. Keep it "
                t"between {MIN_MAGNITUDE:g} and {MAX_MAGNITUDE:g}, in another unit if need be"
            )
        )
    return number


Names = Annotated[tuple[str, ...], BeforeValidator(ensure_list)]  # one name, or a list
LocalPath = Annotated[Path, AfterValidator(resolve_local_path)]
Number = Annotated[float, BeforeValidator(validate_number)]
NonNegative = Annotated[Number, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(gt=0, lt=1)]
