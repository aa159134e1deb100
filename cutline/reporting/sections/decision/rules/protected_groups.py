"""Disparate impact sections, one per protected column."""

from collections.abc import Iterator
from operator import attrgetter

from cutline.analysis.diagnostics.segments import MIN_SEGMENT_SIZE
from cutline.reporting.i18n.labels import format_segment_name
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.decision import Group, ProtectedColumn
from cutline.schemas.findings import Findings
from cutline.schemas.segments import FOUR_FIFTHS

from ...elements import Cell, Row, Section, Table
from .. import SectionContext

SIDES = ("spared", "flagged")  # either can be the favourable outcome, so both are screened


def build_group_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    for index, protected in enumerate(context.groups):
        ratios = [
            ratio
            for row in protected.rows
            for side in SIDES
            if (ratio := row.get_impact_ratio(side))
        ]
        is_inconclusive = any(ratio.low < FOUR_FIFTHS for ratio in ratios)
        key = "uneven" if has_disparity(protected) else "unsure" if is_inconclusive else "even"
        sentences = [*describe_disparities(protected, translator)]
        if index == 0:
            sentences += [translator("groups.text"), translator("groups.screening")]
            sentences.append(
                translator("groups.not_learned" if context.model.training else "groups.given")
            )
        heading = translator(f"groups.heading.{key}", column=protected.column)
        yield Section(
            "groups",
            heading,
            sentences,
            [],
            [build_group_table(protected, translator)],
            anchor=f"groups-{index + 1}",
        )


def has_disparity(protected: ProtectedColumn) -> bool:
    return any(row.is_below_four_fifths(side) for row in protected.rows for side in SIDES)


def is_reportable(protected: ProtectedColumn, translator: Translator) -> bool:
    """Return whether page one mentions `protected`. If `words.other_action` names the favourable
    outcome, a point estimate of its impact ratio below 0.8 suffices.
    """
    return has_disparity(protected) or (
        translator.has_other_action and compute_min_ratio(protected, "spared") < FOUR_FIFTHS
    )


def compute_min_ratio(protected: ProtectedColumn, side: str) -> float:
    ratios = (row.get_impact_ratio(side) for row in protected.rows)
    return min((ratio.total for ratio in ratios if ratio), default=1)


def find_extreme_groups(protected: ProtectedColumn, side: str) -> tuple[Group, Group]:
    """Return the groups with the lowest and the highest share on `side`. The lowest is taken from
    the groups that are significantly below four fifths, if there are any.
    """
    get_share = attrgetter(f"{side}_share")
    significant_groups = [row for row in protected.rows if row.is_below_four_fifths(side)]
    return (
        min(significant_groups or protected.rows, key=get_share),
        max(protected.rows, key=get_share),
    )


def describe_disparities(protected: ProtectedColumn, translator: Translator) -> Iterator[str]:
    """Yield which group is disadvantaged, and then the largest disparity for each of SIDES."""
    if not is_reportable(protected, translator):
        return
    if has_disparity(protected):
        least_flagged, most_flagged = (
            format_segment_name(group, translator)
            for group in find_extreme_groups(protected, "flagged")
        )
        yield translator("groups.worse_off", least=least_flagged, most=most_flagged)
    for side in SIDES:
        is_favourable = translator.has_other_action and side == "spared"
        if not is_favourable and compute_min_ratio(protected, side) >= FOUR_FIFTHS:
            continue
        lowest_group, highest_group = find_extreme_groups(protected, side)
        low, high = (
            format_segment_name(group, translator) for group in (lowest_group, highest_group)
        )
        less, more = (getattr(group, f"{side}_share") for group in (lowest_group, highest_group))
        yield translator(
            f"groups.gap.{side}", low=low, high=high, less=less, more=more, ratio=less / more
        )


def iter_disparity_caveats(results: Findings, translator: Translator) -> Iterator[str]:
    """Yield at most one caveat, with the disparities of the first affected column."""
    columns = SectionContext.from_findings(results).groups
    if reportable_columns := [column for column in columns if is_reportable(column, translator)]:
        first, *others = sorted(reportable_columns, key=lambda column: not has_disparity(column))
        key = "groups.caveat" if has_disparity(first) else "groups.caveat_unsure"
        yield join_sentences(
            translator(key, column=first.column),
            *describe_disparities(first, translator),
            translator("groups.also", columns=[protected.column for protected in others])
            if others
            else "",
            translator("groups.signal"),
        )


def get_group_tag(row: Group, protected: ProtectedColumn, translator: Translator) -> str | None:
    """Return the tag of a group with a significant disparity. Only `words.other_action` identifies
    the favourable outcome; without it, the tag states the direction.
    """
    if not translator.has_other_action:
        return next((f"{side}_less" for side in SIDES if row.is_below_four_fifths(side)), None)
    is_most_flagged = (
        has_disparity(protected) and row is find_extreme_groups(protected, "flagged")[1]
    )
    return "worse_off" if is_most_flagged or row.is_below_four_fifths("spared") else None


def build_group_table(protected: ProtectedColumn, translator: Translator) -> Table:
    rows = []
    for row in protected.rows:
        cells = {
            "by": Cell(protected.column),
            "group": Cell(format_segment_name(row, translator)),
            **Row.from_fields(row, cases="count", flagged_share="percent").cells,
            "flagged_ratio": build_ratio_cell(row, "flagged", translator),
            "spared_share": Cell(row.spared_share, "percent"),
            "spared_ratio": build_ratio_cell(row, "spared", translator),
            "group_recall": Cell(row.recall, "percent"),
            "group_false_positive_rate": Cell(row.false_positive_rate, "percent"),
        }
        rows.append(Row(cells, tag=get_group_tag(row, protected, translator)))
    caption = join_sentences(
        translator("groups.caption", least=MIN_SEGMENT_SIZE),
        translator("groups.hidden") if any(row.recall is None for row in protected.rows) else "",
    )
    return Table(caption, rows, "groups", workbook_only=["by"])


def build_ratio_cell(row: Group, side: str, translator: Translator) -> Cell:
    """Build the impact ratio cell of `side`. An upper bound below 0.8 is never displayed as
    0.80.
    """
    if (ratio := row.get_impact_ratio(side)) is None:
        return Cell(None)
    is_below_ratio = row.is_below_four_fifths(side)
    high = min(ratio.high, FOUR_FIFTHS - 0.01) if is_below_ratio else ratio.high
    interval_text = translator("groups.range", low=ratio.low, high=high)
    is_degenerate = round(ratio.low, 2) == round(high, 2)
    return Cell(
        ratio.total, "fixed", ratio.low, ratio.high, below="" if is_degenerate else interval_text
    )
