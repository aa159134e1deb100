"""Compilation of the choice among several actions. It mirrors `choose_list_offers` where no limit
makes one case's action depend on another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from cutline.analysis.utility.models import OfferAction, compute_expected_utility
from cutline.localization import get_text

from .policy import PolicyCompiler, compile_calibrator
from .query import Sql, UnsupportedExportError, build_case, build_maximum, quote_text


@dataclass(frozen=True)
class OfferCompiler(PolicyCompiler):
    action_scores: Sequence[Sql]  # one per arm, or only the score

    def __post_init__(self) -> None:
        has_budget = self.policy.capacity and self.policy.capacity.budget
        if has_budget or any(offer.limit for offer in self.prices.offers):
            raise UnsupportedExportError(
                get_text(
                    t"[actions] under capacity.budget or an action's own limit, since each case's "
                    t"action depends on the other cases'"
                ),
                get_text(t"Use rank."),
            )

    @cached_property
    def utilities(self) -> dict[str, Sql]:
        """The expected utility of each offer that the policy may assign, by name."""
        utilities = {}
        for index in self.policy.offer_indices:
            effect: Any = self.compile_effect(index)
            utility: Any = compute_expected_utility(effect, self.prices, OfferAction(index))
            utilities[self.prices.offers[index].name] = self.query.add_column("utility", utility)
        return utilities

    def compile_effect(self, index: int) -> Sql:
        if not (calibrators := self.policy.arm_calibrators):
            return self.probability
        score = self.action_scores[min(index, len(self.action_scores) - 1)]
        return self.query.add_column("effect", compile_calibrator(calibrators[index], score))

    @cached_property
    def priority(self) -> Sql:
        def add_maximum(first: Sql, second: Sql) -> Sql:
            return self.query.add_column("expected_value", build_maximum(first, second))

        return reduce(add_maximum, self.utilities.values())

    @cached_property
    def is_above_cutoff(self) -> str:
        return f"{self.priority} > 0"

    def compile_action(self) -> Sql:
        """Return the name of the best offer; of equal ones, the first."""
        return build_case(
            (f"{utility} >= {self.priority}", Sql(quote_text(name)))
            for name, utility in self.utilities.items()
        )
