"""Return on spend and break-even section."""

import math
from collections.abc import Iterator

from cutline.reporting.i18n.rounding import round_significant
from cutline.reporting.i18n.translator import Translator

from ..elements import Row, Section, Table
from . import SectionContext


def build_return_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not (returns := context.returns):
        return
    terms, break_even_rate = context.terms, returns.break_even_success_rate
    # If both a margin and error prices are set, `returns.net_gain` is the profit instead.
    is_policy_net_gain = math.isclose(returns.net_gain, context.net_gain.total, abs_tol=1e-6)
    amount = (
        context.round_net_gain(returns.net_gain)
        if is_policy_net_gain
        else context.round_forecast(returns.net_gain)
    )
    key = ("gain" if returns.net_gain >= 0 else "loss") + (
        "" if is_policy_net_gain else "_by_margin"
    )
    heading = translator(
        f"returns.{key}", gain=abs(amount), share=round_significant(abs(returns.return_on_spend), 2)
    )
    spend = {"spend": context.round_forecast(returns.spend), "fixed_cost": returns.fixed_cost}
    sentences = [
        translator("returns.with_fixed" if returns.fixed_cost else "returns.spend", **spend)
    ]
    if returns.break_even_hits is not None:
        break_even_hits, hits = (
            round_significant(returns.break_even_hits),
            context.round_forecast(returns.hits),
        )
        sentences.append(translator("returns.hits", break_even_hits=break_even_hits, hits=hits))
    if terms.success_rate < 1 and break_even_rate is not None:
        sentences.append(
            translator("returns.success", needed=break_even_rate, assumed=terms.success_rate)
        )
    styles = dict.fromkeys(("spend", "fixed_cost", "net_gain"), "money")
    styles |= {"return_on_spend": "percent", "hits": "count", "break_even_hits": "count"}
    cells = Row.from_fields(returns, **styles, break_even_success_rate="percent").cells
    column_aliases = {} if is_policy_net_gain else {"net_gain": "profit"}
    row = Row({column_aliases.get(name, name): cell for name, cell in cells.items()})
    table = Table(translator("sheet.per"), [row], "returns", on_page=False)
    on_page = bool(terms.fixed_cost) or terms.success_rate < 1 or "margin" in terms.prices
    yield Section("returns", heading, sentences, tables=[table], on_page=on_page)
