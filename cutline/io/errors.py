"""Input errors with structured details, from which `init` derives a corrected config."""

from collections.abc import Mapping, Sequence
from string.templatelib import Template

from cutline.errors import InputError


class ColumnError(InputError):
    """An error that dropping columns would resolve. `problems` describes it by column name."""

    def __init__(self, message: Template | str, problems: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.problems = problems or {}


class ArmImbalanceError(InputError):
    """Each of `columns` predicts the arm of an experiment."""

    def __init__(self, message: Template | str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns


class MissingColumnError(InputError):
    """A required column is absent."""


class AmbiguousInputError(InputError):
    """The table has two valid interpretations. The [data] setting `key` selects one."""

    def __init__(self, message: Template | str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class SentinelError(InputError):
    """`column` contains undeclared `sentinels`. `description` is the message without the hint."""

    def __init__(
        self, description: str, hint: str = "", column: str = "", sentinels: Sequence[str] = ()
    ) -> None:
        super().__init__(f"{description} {hint}".strip())
        self.description, self.column, self.sentinels = description, column, sentinels
