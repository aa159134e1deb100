"""Ranking of pending ideas by expected gain per hour, within a time budget."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PendingIdea:
    id: str
    minutes: float | None
    expected_gain: float | None

    @property
    def gain_per_hour(self) -> float | None:
        if self.expected_gain is None or not self.minutes:
            return None
        return float(f"{self.expected_gain / self.minutes * 60:.12g}")  # so that equal rates tie

    def is_within_budget(self, minutes_left: float | None) -> bool:
        return minutes_left is None or (minutes_left > 0 and (self.minutes or 0) <= minutes_left)


def prioritize_ideas(
    ideas: Sequence[PendingIdea], minutes_left: float | None
) -> tuple[list[PendingIdea], PendingIdea | None]:
    """Return `ideas` by descending gain per hour, and the best one within `minutes_left`.

    Ideas without an estimate come last.

    >>> ideas = [PendingIdea("E", 20, 0.002), PendingIdea("F", 60, 0.01)]
    >>> queue, best = prioritize_ideas(ideas, minutes_left=45)
    >>> [idea.id for idea in queue], best.id
    (['F', 'E'], 'E')
    """
    queue = sorted(ideas, key=lambda idea: (idea.gain_per_hour is None, -(idea.gain_per_hour or 0)))
    eligible = (idea for idea in queue if idea.expected_gain is None or idea.expected_gain > 0)
    return queue, next((idea for idea in eligible if idea.is_within_budget(minutes_left)), None)
