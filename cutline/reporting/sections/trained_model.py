"""Feature importance section, and the appendix text on model selection."""

from collections.abc import Iterator

from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Findings
from cutline.schemas.training import Driver

from .elements import Cell, Row, Section, Table

MAX_TABLE_DRIVERS, MAX_HEADING_DRIVERS = 6, 3


def build_driver_sections(results: Findings, translator: Translator) -> Iterator[Section]:
    if not (drivers := results.drivers):
        return
    significant = [driver for driver in drivers if driver.low > 0]
    if not significant:
        yield Section(
            "drivers", translator("drivers.heading_none"), [translator("drivers.text_none")]
        )
    else:
        heading_columns = [
            driver.column
            for driver in significant[:MAX_HEADING_DRIVERS]
            if driver.total >= significant[0].total / 3
        ]
        displayed, omitted_count = (
            significant[:MAX_TABLE_DRIVERS],
            len(results.data.features) - len(significant[:MAX_TABLE_DRIVERS]),
        )
        sentences = [translator("drivers.text"), translator("drivers.not_causes")]
        if omitted_count and len(displayed) == len(significant):
            sentences.insert(1, translator("drivers.others", n=omitted_count))
        table = Table(
            translator("drivers.caption"),
            [build_driver_row(driver, translator) for driver in displayed],
            text_columns=2,
        )
        yield Section(
            "drivers",
            translator("drivers.heading", names=heading_columns),
            sentences,
            tables=[table],
        )
    rows = [build_driver_row(driver, translator) for driver in drivers]
    workbook_table = Table(translator("drivers.caption"), rows, "drivers", on_page=False)
    yield Section(None, "", tables=[workbook_table], on_page=False)


def build_driver_row(driver: Driver, translator: Translator) -> Row:
    importance: Range = driver.per_period or driver
    pattern = driver.raised_by if driver.low > 0 else "unclear"
    return Row(
        {
            "driver": Cell(driver.column),
            "raised_by": Cell(translator(f"drivers.raised_by.{pattern}", category=driver.category)),
            "driver_worth": Cell.from_money_estimate(importance),
        }
    )


def describe_model_selection(results: Findings, translator: Translator) -> str:
    """Describe the default model's blend weights and its gain over logistic regression."""
    if not (outcome := results.contest):
        return ""
    if not (gain := outcome.versus_logistic):
        return translator("contest.logistic_won")
    shares = {
        translator(f"contest.entrant.{name}"): share
        for name, share in outcome.shares.items()
        if share
    }
    share_texts = [translator("contest.share", name=name, share=shares[name]) for name in shares]
    selection_text = translator("contest.blend", parts=translator.join_with_and(share_texts))
    if len(shares) == 1:
        selection_text = translator("contest.winner", name=next(iter(shares)))
    verdict = "more" if gain.low > 0 else "less" if gain.high < 0 else "unclear"
    amount = gain.for_period.scale_by(-1) if verdict == "less" else gain.for_period
    amount = Range(amount.total, *sorted([amount.low, amount.high]))
    return join_sentences(selection_text, translator(f"contest.{verdict}", gain=amount))
