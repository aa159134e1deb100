"""Appendix section on ranking quality and calibration."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from cutline.localization import get_text
from cutline.reporting.i18n.translator import Translator

from ..charts import AxisSpec, Bar, ColumnChart, Line, LineChart
from ..elements import Cell, Row, Section, Table
from . import SectionContext
from .scorecard import describe_stability, iter_scorecard_tables

BIN_COLUMN_STYLES = frozendict(cases="count", hits="count", hit_rate="percent", lift="fixed")
RECALL_TOLERANCE = 0.02  # tier edges are rounded
MAX_LINEAR_SCORE_RATIO = 100  # a larger ratio of highest to lowest score uses log scales


def build_quality_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    model, reliability, scorecard = context.model, context.calibration, context.scorecard
    sentences = [
        translator("quality.ranking", **vars(model)) if model.roc_auc is not None else "",
        translator("scorecard.separation", **vars(scorecard)) if scorecard else "",
        translator("quality.brier", **vars(model)) if model.brier is not None else "",
    ]
    tables = list(iter_ranking_tables(context, translator))
    if reliability:
        key = "quality.miscalibrated" if reliability.miscalibrated else "quality.calibrated"
        sentences.append(translator(key, error=reliability.error))
        styles = {"cases": "count", "mean_score": "exact", "hit_rate": "percent"}
        bin_rows = [Row.from_fields(score_bin, **styles) for score_bin in reliability.bands]
        tables.append(Table("", bin_rows, "calibration", on_page=False))
    if model.probabilities and context.sensitivity and context.recommendation.policy == "threshold":
        sentences.append(translator("quality.break_even", threshold=context.sensitivity.break_even))
    if scorecard:
        sentences.append(describe_stability(scorecard, translator))
        tables += iter_scorecard_tables(scorecard, translator)
    if translator.has_other_action:
        sentences.append(translator("scorecard.never_approved"))
    charts = [build_calibration_chart(context, translator)] if reliability else []
    yield Section(None, translator("appendix.quality"), sentences, charts, tables)


def needs_tiers(context: SectionContext) -> bool:
    """Return whether the flagged share is too small for deciles to resolve."""
    recommendation = context.recommendation
    return (
        0 < recommendation.flagged_share < 0.2
        and not recommendation.review
        and len(context.tiers) > 2
    )


def matches_top_tiers(context: SectionContext) -> bool:
    """Return whether the tiers with `acted_on` have the policy's recall. They do not if capacity
    applies per period, because the tiers rank all periods together.
    """
    tier_recalls = [tier.cumulative_recall or 0 for tier in context.tiers if tier.acted_on]
    policy_recall = context.recommendation.recall or 0
    return bool(tier_recalls) and abs(tier_recalls[-1] - policy_recall) <= RECALL_TOLERANCE


def iter_ranking_tables(context: SectionContext, translator: Translator) -> Iterator[Table]:
    styles = BIN_COLUMN_STYLES | {"cumulative_recall": "percent"}
    rows = [Row.from_fields(row, decile="count", **styles) for row in context.deciles]
    decile_table = Table(
        translator("quality.deciles"), rows, "deciles", workbook_only=["cases"], sideways=True
    )
    yield replace(decile_table, on_page=not needs_tiers(context))
    if needs_tiers(context):
        is_shaded = matches_top_tiers(context)
        rows = [
            Row(
                {"tier": Cell(name), **Row.from_fields(tier, **styles).cells},
                marked=is_shaded and tier.acted_on,
            )
            for name, tier in zip(list_tier_names(context, translator), context.tiers, strict=True)
        ]
        yield Table(
            translator("quality.tiers" if is_shaded else "quality.tiers_unshaded"), rows, "tiers"
        )


def list_tier_names(context: SectionContext, translator: Translator) -> list[str]:
    upper_shares = [tier.down_to for tier in context.tiers]
    later_names = [
        translator("chart.tier", start=start, end=end) for start, end in pairwise(upper_shares)
    ]
    return [translator("chart.first_tier", end=upper_shares[0]), *later_names]


def format_hit_rate(hit_rate: float, translator: Translator) -> str:
    return translator.format_field(hit_rate, "roughly" if translator.is_continuous else "percent")


def build_hit_rate_chart(context: SectionContext, translator: Translator) -> ColumnChart:
    """Chart the hit rate by rank: by tier if `needs_tiers`, else by decile."""
    if not needs_tiers(context):
        return build_decile_chart(context, translator)
    bars = [
        Bar(name, tier.hit_rate, format_hit_rate(tier.hit_rate, translator), tier.acted_on)
        for name, tier in zip(list_tier_names(context, translator), context.tiers, strict=True)
    ]
    return replace(
        build_decile_chart(context, translator),
        name="tiers",
        x_title=translator("chart.tiers"),
        bars=bars,
    )


def build_decile_chart(context: SectionContext, translator: Translator) -> ColumnChart:
    flagged_decile_count = max(1, round(10 * context.recommendation.flagged_share))
    base_rate = context.terms.positives / context.terms.cases
    bars = [
        Bar(
            str(row.decile),
            row.hit_rate,
            format_hit_rate(row.hit_rate, translator),
            row.decile <= flagged_decile_count,
        )
        for row in context.deciles
    ]
    average = Bar(translator("chart.average", rate=base_rate), base_rate)
    return ColumnChart(
        "deciles", translator("chart.hit_rate"), translator("chart.decile"), bars, average
    )


def build_calibration_chart(context: SectionContext, translator: Translator) -> LineChart:
    if not (reliability := context.calibration):
        raise LookupError(get_text(t'chart "calibration" requires scores that are probabilities'))
    points = [(score_bin.mean_score, score_bin.hit_rate) for score_bin in reliability.bands]
    end = min(1.0, 1.15 * max(map(max, points))) or 1
    positive_points = [point for point in points if min(point) > 0]
    minimum = min(map(min, positive_points), default=end)
    log = len(positive_points) == len(points) and end > MAX_LINEAR_SCORE_RATIO * minimum
    start = minimum / 1.5 if log else 0
    x = AxisSpec(translator("chart.mean_score"), "exact", start, end, log=log)
    y = AxisSpec(translator("chart.hit_rate"), "percent", start, end, 4, log=log)
    lines = [Line([(start, start), (end, end)], "dashed"), Line(points, "dotted")]
    return LineChart("calibration", x, y, lines, legend=translator("chart.calibrated"), height=1.9)
