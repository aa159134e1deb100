"""The `[guardrails]` and `[review]` tables: metric constraints and manual review."""

from typing import Annotated, final

from pydantic import Field

from .config_table import ConfigTable, NonNegative, Number, Share

PositiveInteger = Annotated[int, Field(ge=1, strict=True)]


class GuardrailSettings(ConfigTable):
    min_precision: Share | None = None
    """Positives among flagged cases."""
    min_recall: Share | None = None
    """Flagged cases among positives."""
    max_false_positive_rate: Share | None = None
    """Flagged cases among negatives."""
    max_flagged_share: Share | None = None
    """Selection rate: 0.4 is an approval floor of 60%."""
    max_rate_left: Share | None = None
    """False omission rate: the bad rate among approvals."""


@final
class ReviewSettings(ConfigTable):
    cost: NonNegative
    """Of one review, outside `capacity.budget`."""
    limit: PositiveInteger | None = None
    """Reviews per period. Needs `[volume]`."""
    accuracy: Annotated[Number, Field(gt=0.5, le=1)] = 1.0
    """The share of correct reviews, above 0.5."""
    step: PositiveInteger | None = None
    """Reviews that one more person adds. Default: about a quarter of `limit`."""
