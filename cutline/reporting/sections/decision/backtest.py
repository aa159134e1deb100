"""The backtest's two questions: whether every period paid, and how often to retrain."""

from collections.abc import Iterator
from typing import Literal

from cutline.localization import get_text
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.backtest import Backtest, BacktestPeriod

from ..charts import Annotation, AxisSpec, Line, LineChart
from ..elements import Cell, Row, Section, Table
from . import SectionContext


def build_backtest_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not (backtest := context.backtest) or context.recommendation.policy == "nobody":
        return
    yield build_periods_section(context, backtest, translator)
    if any(each.versus_never.low != each.versus_never.high for each in backtest.retraining):
        yield build_retraining_section(context, backtest, translator)


def format_period(period: BacktestPeriod, translator: Translator) -> str:
    return translator.formats.format_date_range(period.start, period.end)


def format_losing_periods(backtest: Backtest, translator: Translator) -> str:
    """Return "The plan lost money in 3 of 12 months", or that it never did."""
    key = "backtest.losses" if backtest.losing_count else "backtest.no_losses"
    all_periods = translator(f"backtest.count.{backtest.period}", n=len(backtest.periods))
    return translator(key, n=backtest.losing_count, periods=all_periods)


def build_periods_section(
    context: SectionContext, backtest: Backtest, translator: Translator
) -> Section:
    worst, per_period = backtest.worst_period, translator(f"per.{backtest.period}")
    sentences = [
        translator(
            "backtest.worst_loss" if worst.net_gain < 0 else "backtest.worst_gain",
            period=format_period(worst, translator),
            amount=abs(worst.net_gain),
        ),
        translator("backtest.average", gain=backtest.average, per=per_period),
    ]
    if backtest.single_period:
        one_period = translator(f"backtest.single.{backtest.period}")
        sentences.append(
            translator("backtest.one_period", span=backtest.single_period, period=one_period)
        )
    if backtest.scaled:
        sentences.append(translator("backtest.scaled", n=context.terms.cases))
    rows = [
        Row(
            {
                "time": Cell(format_period(period, translator)),
                **Row.from_fields(period, cases="count", flagged="count", net_gain="money").cells,
            },
            tag="loses" if period.net_gain < 0 else None,
        )
        for period in backtest.periods
    ]
    table = Table(translator("backtest.caption"), rows, "backtest", on_page=False)
    heading, chart = (
        format_losing_periods(backtest, translator),
        build_backtest_chart(context, translator),
    )
    return Section("backtest", heading, sentences, [chart], [table])


def build_backtest_chart(context: SectionContext, translator: Translator) -> LineChart:
    if not (backtest := context.backtest):
        raise LookupError(get_text(t'the chart "backtest" needs data.time and the default split'))
    points = [(number, each.net_gain) for number, each in enumerate(backtest.periods, 1)]
    gains, worst = [0.0, *(gain for _, gain in points)], backtest.worst_period
    first_to_last = translator.formats.format_date_range(
        backtest.periods[0].start, backtest.periods[-1].end
    )
    worst_number = backtest.periods.index(worst) + 1
    worst_label = translator(
        "backtest.worst_point", period=format_period(worst, translator), gain=worst.net_gain
    )
    y_title = translator("chart.policies", per=translator(f"per.{backtest.period}"))
    lowest = min(gains) - 0.25 * (max(gains) - min(gains))  # leaves space for `worst_label`
    side: Literal[-1, 1] = -1 if worst_number > len(points) / 2 else 1
    return LineChart(
        "backtest",
        AxisSpec(
            translator(f"backtest.axis.{backtest.period}", span=first_to_last),
            "count",
            1,
            len(points),
            margin=0.03,
        ),
        AxisSpec(y_title, "tick", lowest, max(gains) or 1.0, margin=0.15),
        [Line([(1, 0), (len(points), 0)], "dashed"), Line(points, "marked")],
        [
            Annotation(
                (worst_number, worst.net_gain), worst_label, side=side, above=False, halo=True
            )
        ],
    )


def get_retraining_subject(context: SectionContext) -> str:
    """Return the locale key of what a schedule refits: the model too, or only the policy."""
    training = context.model.training
    return "model" if training and training.validation != "frozen" else "cut"


def build_retraining_section(
    context: SectionContext, backtest: Backtest, translator: Translator
) -> Section:
    subject = get_retraining_subject(context)

    def format_interval(interval: int) -> str:
        return translator(f"backtest.every.{backtest.period}", n=interval)

    advised = next((each for each in backtest.retraining if each.advised), None)
    if advised:
        heading = translator(f"retraining.{subject}.pays", every=format_interval(advised.interval))
    else:  # the most frequent schedule decides that none is advised
        every = format_interval(backtest.retraining[0].interval)
        heading = translator(f"retraining.{subject}.unclear", every=every)
    rows = [
        Row(
            {
                "schedule": Cell(
                    translator("retraining.row", every=format_interval(each.interval))
                ),
                "versus_never": Cell.from_money_estimate(each.versus_never.for_period),
            },
            marked=each.advised,
        )
        for each in backtest.retraining
    ]
    caption = translator("retraining.caption", per=translator(f"per.{backtest.period}"))
    sentences = [translator(f"retraining.{subject}.text")]
    if advised and advised is not backtest.retraining[0]:
        sentences.append(translator("retraining.more_often"))
    return Section("retraining", heading, sentences, tables=[Table(caption, rows, "retraining")])
