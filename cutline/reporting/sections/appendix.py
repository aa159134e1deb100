"""Appendix sections: data checks, method and provenance."""

from collections.abc import Iterator, Sequence
from typing import get_args

from cutline.reporting.i18n.settings import format_choice, format_setting_value
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.backtest import CrossFittingSummary
from cutline.schemas.findings import Findings
from cutline.schemas.normalization import Normalization, NormalizationKind

from . import ablation
from .decision import SectionContext
from .decision.capacity import is_capacity_on_page
from .decision.optimism import has_clear_optimism
from .elements import Section
from .trained_model import describe_model_selection

MAX_LISTED_COLUMNS = 30  # feature names in one sentence
MAX_NORMALIZED_COLUMNS = 6  # column names in one line of the data checks
MAX_EXAMPLE_LENGTH = 40


def build_checks_section(results: Findings, translator: Translator) -> Section:
    data, points = results.data, [check.message for check in results.checks]
    points += iter_normalization_lines(data.normalizations, translator)
    sentences = [
        translator("appendix.rows", name=data.name, read=data.rows_read, used=data.rows_in_parts)
    ]
    for reason, row_count in data.set_aside.items():
        if row_count:
            sentences.append(
                translator(
                    "appendix.set_aside", n=row_count, reason=translator(f"set_aside.{reason}")
                )
            )
    sentences.append("" if points else translator("appendix.no_checks"))
    return Section(None, translator("appendix.checks"), sentences, points=points)


def iter_normalization_lines(
    normalizations: Sequence[Normalization], translator: Translator
) -> Iterator[str]:
    """Yield one line for each kind of normalization, with its columns and at most one example."""
    for kind in get_args(NormalizationKind.__value__):
        items = [item for item in normalizations if item.kind == kind]
        names = list(dict.fromkeys(item.column for item in items))
        if not names:
            continue
        columns = [translator.quote_name(name) for name in names]
        if (omitted_count := len(names) - MAX_NORMALIZED_COLUMNS) > 1:
            columns[MAX_NORMALIZED_COLUMNS:] = [translator("cleaned.more", n=omitted_count)]
        quotable = [item for item in items if 0 < len(item.example or "") <= MAX_EXAMPLE_LENGTH]
        item = (quotable or items)[0]
        yield translator(
            f"cleaned.{kind}_example" if quotable else f"cleaned.{kind}",
            columns=translator.join_with_and(columns),
            example=translator.quote_name(item.example or ""),
            replacement=translator.quote_name(item.replacement or ""),
        )


def build_method_section(results: Findings, translator: Translator) -> Section:
    return Section(
        None,
        translator("appendix.method"),
        points=list(iter_method_paragraphs(results, translator)),
    )


def iter_fold_sentences(
    folds: CrossFittingSummary,
    sizes: dict[str, int],
    context: SectionContext,
    translator: Translator,
) -> Iterator[str]:
    yield translator(
        "folds.rolling" if folds.rolling else "folds.random", folds=folds.folds, **sizes
    )
    has_threshold = context.recommendation.policy == "threshold" and not context.rule_plan
    if has_threshold and folds.lowest_threshold != folds.highest_threshold:
        yield translator(
            "folds.thresholds", low=folds.lowest_threshold, high=folds.highest_threshold
        )
    yield translator(
        "folds.changed" if folds.changed_share > 1e-9 else "folds.unchanged",
        share=folds.changed_share,
    )
    if not has_clear_optimism(context):
        yield translator("method.no_optimism")


def iter_policy_paragraphs(context: SectionContext, translator: Translator) -> Iterator[str]:
    """Yield the method of each figure that the report shows."""
    terms = context.terms
    if context.actions:
        yield translator("method.actions")
    else:
        yield join_sentences(
            translator("method.flagging"), translator(f"method.{context.chosen.method}")
        )
    yield translator("method.ranges")
    shows_capacity = is_capacity_on_page(context, translator) and not context.actions
    has_limit = terms.limit or terms.review_limit or any(each.limit for each in context.actions)
    baselines = {each.rival for each in context.ledger} | {each.rival for each in context.segments}
    if text := join_sentences(
        translator(f"method.{terms.rationed_by}", n=terms.cases)
        if terms.rationed_by and (has_limit or shows_capacity)
        else "",
        translator("method.extra_value_budget" if terms.budget else "method.extra_value")
        if shows_capacity or "random" in baselines
        else "",
    ):
        yield text


def iter_method_paragraphs(results: Findings, translator: Translator) -> Iterator[str]:
    if results.decision:
        context = SectionContext.from_findings(results)
        data, validation, test = results.data, context.validation, context.test
        positive_counts = {"validation_hits": validation.positives, "test_hits": test.positives}
        sizes = {"validation": validation.cases, "test": test.cases, **positive_counts}
        if context.cross_fitting:
            split_sentences = list(
                iter_fold_sentences(context.cross_fitting, sizes, context, translator)
            )
        else:
            split_sentences = [
                translator("method.parts", **sizes),
                translator(f"method.split_{data.split}"),
            ]
        yield join_sentences(
            *split_sentences,
            translator("method.grouped") if data.grouped else "",
        )
        if training := context.model.training:
            listed_features, omitted_features = (
                data.features[:MAX_LISTED_COLUMNS],
                data.features[MAX_LISTED_COLUMNS:],
            )
            is_frozen = training.validation == "frozen"
            message_key = "method.frozen" if is_frozen else "method.trained"
            yield join_sentences(
                translator(
                    message_key,
                    kind=format_choice("kind", training.kind, translator),
                    n=training.fitted_rows,
                    columns=listed_features,
                ),
                translator("method.more_columns", n=len(data.features)) if omitted_features else "",
                translator("method.base", name=training.base) if training.base != "initial" else "",
                "" if is_frozen else translator(f"method.{training.validation}"),
                describe_model_selection(results, translator),
            )
        yield from iter_policy_paragraphs(context, translator)
    if results.follow_up:
        yield translator("earned.method")
    if ablation_findings := results.ablation:
        yield ablation.describe_ablation_method(ablation_findings, translator)


def build_provenance_section(results: Findings, translator: Translator) -> Section:
    provenance_record = results.provenance
    settings = [
        (translator(f"setting.{name}"), format_setting_value(name, table, translator))
        for name, table in provenance_record.settings.items()
        if table
    ]
    versions = ", ".join(
        f"{name} {version}" for name, version in provenance_record.versions.items()
    )
    record = [
        ("SHA-256", provenance_record.data_sha256),
        *settings,
        (translator("appendix.versions"), versions),
    ]
    return Section(None, translator("appendix.provenance"), record=record)
