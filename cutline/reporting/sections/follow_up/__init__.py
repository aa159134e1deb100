"""Sections of the follow-up report: realized against forecast gain, and the next step."""

from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Findings
from cutline.schemas.follow_up import CaseCounts, FollowUpFindings


def get_follow_up(results: Findings) -> FollowUpFindings:
    if results.follow_up is None:
        raise LookupError("results.follow_up is None; expected a follow-up report")
    return results.follow_up


def count_recent_periods(follow_up: FollowUpFindings) -> int:
    """Return how many of the latest periods decided the verdict, or 0 if all of them did."""
    evidence = follow_up.evidence
    is_recent = evidence and evidence.period_count < len(follow_up.periods)
    return evidence.period_count if evidence and is_recent else 0


def has_unpriced_reviews(counts: CaseCounts) -> bool:
    """Return whether the realized gain excludes the reviewed cases."""
    return bool(counts.reviewed and not counts.reviews_priced)


def describe_priced_cases(counts: CaseCounts, translator: Translator) -> str:
    """Describe the cases included in the gain, such as "500 declines and 600 reviews"."""
    key = "direct" if has_unpriced_reviews(counts) else "actions"
    if counts.reviews_priced:
        key = "both" if counts.priced else "reviews"
    return translator(f"earned.priced.{key}", n=counts.priced, reviews=counts.reviews_priced)
