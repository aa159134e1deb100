"""Precomputed texts and curves for every slider position, which the page looks up."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle
from typing import TypedDict

from cutline.analysis.diagnostics.treatment_effect import TargetingConclusion
from cutline.analysis.evaluation.evaluation import MIN_EFFECTIVE_SAMPLE_SIZE
from cutline.reporting.i18n.rounding import round_to_step
from cutline.reporting.i18n.text import SegmentedText, join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.decision import SliderPosition, Sliders
from cutline.schemas.findings import Results

from . import SectionContext
from .instruction import format_instruction, is_model_name_required

WIDTH, HEIGHT = 600, 160  # of the chart's viewBox in sliders.html
DEFAULT_TEXT_KEYS = ("headline", "flagged", "true_positives", "cost", "net_gain")

type Pattern = tuple[str | None, ...]  # literal segments, with None for each placeholder


class SliderControl(TypedDict):
    name: str
    label: str
    steps: list[str]
    start: int
    today: str  # label of the mark at `start`


class SliderData(TypedDict):
    """The JSON that sliders.js reads."""

    knobs: list[SliderControl]
    outcomes: list[tuple[list[int], int, float, int]]  # text indexes, curve index, marker x and y
    curves: list[tuple[str, str, str]]  # polyline, maximum and minimum net gain
    texts: list[str | list[int]]  # a packed text is a pattern index followed by value indexes
    patterns: list[Pattern]
    outlay: str  # column next to the net gain: "spend" with a margin, else "cost"


def build_slider_data(
    results: Results,
    translator: Translator,
    shows: Sequence[str] = DEFAULT_TEXT_KEYS,
    *,
    packed: bool = False,
) -> SliderData:
    """Format the texts named in `shows` for every position. If `packed`, store each sentence
    pattern once, so that the page contains no complete instruction except the current one.
    """
    context = SectionContext.from_findings(results)
    sliders, format_money, formatter = (
        context.sliders,
        translator.formats.format_money,
        PositionFormatter(results, translator),
    )
    gains = [[costs[0] - cost for cost in costs] for costs in sliders.curves]
    # A policy with reviews or several actions can lie off its curve.
    extents = [(min(line), max(line)) for line in gains]
    for position in sliders.outcomes:
        low, high = extents[position.curve]
        extents[position.curve] = min(low, position.net_gain), max(high, position.net_gain)
    texts: dict[str, int] = {}  # text -> index; most positions share texts
    outcomes = []
    for position, capacity_size in zip(sliders.outcomes, cycle(sliders.capacity.steps)):
        texts_by_key = formatter.format_position(position, capacity_size)
        x = round(WIDTH * position.flagged / context.terms.cases, 1)
        y = compute_y_coordinate(position.net_gain, *extents[position.curve])
        text_indexes = [texts.setdefault(texts_by_key[name], len(texts)) for name in shows]
        outcomes.append((text_indexes, position.curve, x, y))
    stored_texts, patterns = pack_texts(texts) if packed else ([*texts], [])
    return SliderData(
        knobs=list(iter_slider_controls(sliders, translator)),
        outcomes=outcomes,
        curves=[
            (
                format_polyline(line, low, high, packed=packed),
                format_money(context.round_net_gain(high)),
                format_money(context.round_net_gain(low)),
            )
            for line, (low, high) in zip(gains, extents, strict=True)
        ],
        texts=stored_texts,
        patterns=patterns,
        outlay=formatter.outlay,
    )


class PositionFormatter:
    """Formatter of a slider position relative to the current one. Changes are differences of
    rounded figures, so that the displayed figures subtract exactly.
    """

    def __init__(self, results: Results, translator: Translator) -> None:
        self.context, self.summary, self.translator = (
            SectionContext.from_findings(results),
            results.summary,
            translator,
        )
        self.data_warnings = [check.message for check in results.checks if check.serious]
        self.outlay = "spend" if self.context.uses_margin else "cost"
        # Formatting dominates the run time, and most positions share figures.
        self.format_message, self.format_number = cache(translator), cache(translator.format_field)
        self.current_position = self.context.sliders.outcomes[
            find_current_index(self.context.sliders)
        ]
        self.current_figures = self.round_figures(self.current_position)

    def format_position(
        self, position: SliderPosition, capacity_size: float | None
    ) -> dict[str, str]:
        is_current = position is self.current_position
        texts_by_key = {
            "position": self.format_message(
                "sliders.is_today" if is_current else "sliders.is_moved"
            ),
            **self.format_advice(position, capacity_size),
            "lead_label": self.format_message("sliders.net_gain"),
            "lead_range": self.format_net_gain_interval(position),
            "comparison": self.format_comparison(position),
        }
        for name, (figure, style) in self.round_figures(position).items():
            texts_by_key[name] = self.format_number(figure, style)
            change = figure - self.current_figures[name][0]
            texts_by_key[f"{name}_change"] = "" if is_current else self.format_change(change, style)
        if is_current:
            texts_by_key["headline"] = self.summary.headline
        return texts_by_key | {
            "lead": texts_by_key["net_gain"],
            "lead_change": texts_by_key["net_gain_change"],
        }

    def format_advice(
        self, position: SliderPosition, capacity_size: float | None
    ) -> dict[str, str]:
        context, format_message = self.context, self.format_message
        headline, best_guess_text = (
            format_instruction(position, capacity_size, context, self.translator),
            "",
        )
        if context.effect and context.effect.whom == TargetingConclusion.UNDERPOWERED:
            first, *rest = iter_text_pieces(headline)
            best_guess_text = format_message(
                "effect.best_guess", instruction=SegmentedText(first[0].lower() + first[1:], *rest)
            )
            headline = self.summary.headline
        model = (
            format_message("lead.use_model", name=position.model)
            if is_model_name_required(position, context)
            else ""
        )
        guardrail_note = "" if position.keeps_guardrails else format_message("guardrails.dropped")
        is_rule_kept = context.rule_plan and position is not self.current_position
        rule_note = format_message("rule.kept.prices") if is_rule_kept else ""
        # Page one has the caveats of the current position.
        warnings = () if position is self.current_position else self.iter_warnings(position)
        return {
            "headline": headline,
            "note": join_sentences(best_guess_text, model, guardrail_note, rule_note, *warnings),
        }

    def iter_warnings(self, position: SliderPosition) -> Iterator[str]:
        """Yield the caveats of a rebuild at `position` that its summary determines."""
        context, lead = self.context, position.lead
        row_count = round(position.flagged * context.test.cases / context.terms.cases)
        if 0 < row_count < MIN_EFFECTIVE_SAMPLE_SIZE:
            yield self.format_message("caveat.handful", n=row_count)
        may_not_pay = lead.net_gain and lead.net_gain.low <= 0
        if position.net_gain < 0:
            yield self.format_message("sliders.loses")
        elif position.flagged and (may_not_pay or (lead.rival and lead.low <= 0)):
            rival = self.format_message(f"rival.{'nobody' if may_not_pay else lead.rival}")
            yield self.format_message("sliders.unproven", rival=rival)
        yield from self.data_warnings

    def format_net_gain_interval(self, position: SliderPosition) -> str:
        context = self.context
        estimate = context.net_gain if position is self.current_position else position.lead.net_gain
        if not estimate or estimate.low == estimate.high:
            return ""
        return self.format_message("figure.likely", span=context.round_net_gain_interval(estimate))

    def format_comparison(self, position: SliderPosition) -> str:
        """Format the gain over page one's baseline, or "" if `position.lead` has another one."""
        comparison, is_current = self.context.ledger[0], position is self.current_position
        if comparison.rival == "nobody" or not (
            is_current or position.lead.rival == comparison.rival
        ):
            return ""
        return self.format_message(
            "sliders.comparison",
            rival=self.format_message(f"rival.{comparison.rival}"),
            gain=comparison.plan_gains.for_period if is_current else position.lead,
        )

    def round_figures(self, position: SliderPosition) -> dict[str, tuple[float, str]]:
        """Return the rounded value and the number format of each figure of `position`."""
        context = self.context
        figures = {"net_gain": (context.round_net_gain(position.net_gain), "price")}
        for name, count in (
            ("flagged", position.flagged),
            ("true_positives", position.true_positives),
        ):
            displayed_count = count if count == position.limit else context.round_forecast(count)
            figures[name] = (
                round_to_step(displayed_count, 1)
                if abs(displayed_count) >= 20
                else displayed_count,
                "count",
            )
        for name, amount in (("cost", position.cost), ("outlay", getattr(position, self.outlay))):
            figures[name] = context.round_forecast(amount), "money"
        return figures

    def format_change(self, amount: float, style: str) -> str:
        if abs(amount) < 0.005:
            return self.format_message("sliders.same")
        direction = "up" if amount > 0 else "fewer" if style == "count" else "down"
        return self.format_message(
            f"sliders.{direction}", amount=self.format_number(round(abs(amount), 2), style)
        )


def find_current_index(sliders: Sliders) -> int:
    index = 0
    for price in sliders.prices:
        index = index * len(price.steps) + price.start
    return index * len(sliders.capacity.steps) + sliders.capacity.start


def pack_texts(texts: dict[str, int]) -> tuple[list[str | list[int]], list[Pattern]]:
    """Split each of `texts` into a pattern and numeric values, and append the values to the
    texts.
    """
    patterns: dict[Pattern, int] = {}
    indexes, stored_texts = dict(texts), list[str | list[int]]()
    for text in texts:
        pieces = list(iter_text_pieces(text))
        pattern = tuple(None if any(map(str.isdigit, piece)) else piece for piece in pieces)
        values = (piece for piece, literal in zip(pieces, pattern, strict=True) if literal is None)
        value_indexes = [indexes.setdefault(value, len(indexes)) for value in values]
        stored_texts.append(
            [patterns.setdefault(pattern, len(patterns)), *value_indexes]
            if len(pieces) > 1
            else text
        )
    return [*stored_texts, *list(indexes)[len(stored_texts) :]], list(patterns)


def iter_text_pieces(text: str) -> Iterator[str]:
    """Yield the literal segments and formatted values from which `text` was joined."""
    if isinstance(text, SegmentedText):
        for piece in text.pieces:
            yield from iter_text_pieces(piece)
    elif text:
        yield text


def iter_slider_controls(sliders: Sliders, translator: Translator) -> Iterator[SliderControl]:
    for price in sliders.prices:
        steps = [
            translator("sliders.factor", n=step.factor)
            if isinstance(step.setting, str)
            else translator.formats.format_price(step.setting)
            for step in price.steps
        ]
        varies = isinstance(price.steps[price.start].setting, str)
        start_label = translator(
            "sliders.today" if varies else "sliders.today_is", value=steps[price.start]
        )
        label = translator(f"term.{price.name}")
        yield SliderControl(
            name=price.name, label=label, steps=steps, start=price.start, today=start_label
        )
    capacity_slider = sliders.capacity
    steps = [
        translator(f"sliders.{capacity_slider.kind if step else 'no_limit'}", n=step)
        for step in capacity_slider.steps
    ]
    start_label = translator("sliders.today_is", value=steps[capacity_slider.start])
    yield SliderControl(
        name="capacity",
        label=translator("term.budget" if capacity_slider.kind == "budget" else "term.limit"),
        steps=steps,
        start=capacity_slider.start,
        today=start_label,
    )


def format_polyline(gains: list[float], low: float, high: float, *, packed: bool) -> str:
    """Format `gains` as SVG points. If `packed`, omit the x coordinates, which are evenly
    spaced.
    """
    step = WIDTH / (len(gains) - 1)
    y_coordinates = (compute_y_coordinate(gain, low, high) for gain in gains)
    return " ".join(
        str(y) if packed else f"{step * index:g},{y}" for index, y in enumerate(y_coordinates)
    )


def compute_y_coordinate(gain: float, low: float, high: float) -> int:
    return round(HEIGHT * (high - gain) / (high - low or 1))
