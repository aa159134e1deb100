"""The appendix's lines and tables on Gini, KS, score stability and the swap set."""

from collections.abc import Iterator

from cutline.reporting.i18n.translator import Translator
from cutline.schemas.scorecard import Scorecard, StabilityPeriod

from ..elements import Cell, Row, Table

MAX_STABLE_PSI = 0.1  # the customary limit, which the sentences quote


def format_period(period: StabilityPeriod, translator: Translator) -> str:
    return translator.formats.format_date_range(period.start, period.end)


def describe_stability(scorecard: Scorecard, translator: Translator) -> str:
    """Describe the largest PSI, preferring one that exceeds both its noise and MAX_STABLE_PSI."""
    if not scorecard.stability:
        return ""
    first, *later = scorecard.stability
    shifted = [period for period in later if period.psi > max(MAX_STABLE_PSI, period.noise_bound)]
    worst = max(shifted or later, key=lambda period: period.psi)
    verdict = "shifted" if shifted else "stable" if worst.psi <= MAX_STABLE_PSI else "unclear"
    return translator(
        f"scorecard.{verdict}",
        first=format_period(first, translator),
        period=format_period(worst, translator),
        psi=worst.psi,
        limit=MAX_STABLE_PSI,
    )


def iter_scorecard_tables(scorecard: Scorecard, translator: Translator) -> Iterator[Table]:
    if scorecard.swap_set:
        rows = [
            Row(
                {
                    "swap_group": Cell(translator(f"scorecard.group.{row.group}")),
                    "swap_share": Cell(row.share, "percent"),
                    "swap_rate": Cell(row.positive_rate, "percent"),
                }
            )
            for row in scorecard.swap_set
        ]
        yield Table(translator("scorecard.swap_set"), rows, "swap_set")
    if scorecard.stability:
        rows = [
            Row(
                {
                    "psi_period": Cell(format_period(period, translator)),
                    "psi_rows": Cell(period.rows, "count"),
                    "psi": Cell(period.psi, "number"),
                }
            )
            for period in scorecard.stability
        ]
        yield Table("", rows, "stability", on_page=False)
