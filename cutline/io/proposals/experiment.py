"""Proposal of [experiment] for a table with a treatment column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.config.load import load_settings
from cutline.errors import InputError, format_quoted_list
from cutline.io.dataset import Dataset
from cutline.io.errors import ArmImbalanceError, ColumnError
from cutline.io.load import build_dataset
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .arms import MAX_CATEGORY_COUNT, find_randomized_group, list_other_arms
from .config_builder import ConfigBuilder, Prompt, prompt_for_confirmation
from .config_writer import ERROR_COST_DESCRIPTIONS, format_toml_value

MIN_Z_SCORE = 2  # of a negative treatment effect, to prompt for prices.prevents


@dataclass(frozen=True)
class ExperimentProposal:
    sections: dict[str, dict[str, Any]]  # override those of the config
    message: str
    comment: str = ""  # appended to the config
    dataset: Dataset | None = None  # loaded with `sections`


def propose_experiment(
    builder: ConfigBuilder, dataset: Dataset, prices: dict[str, Any], prompt: Prompt | None
) -> ExperimentProposal | None:
    """Propose the experiment's sections. Inferred arms that fail to load become a comment."""
    if not (arms := builder.arms):
        return None
    table = dataset.columns.table
    sections = {"prices": convert_to_margin(prices), "experiment": arms}
    description = (
        t'"{arms["column"]}" says who was acted on'
        if builder.is_experiment
        else t'"{arms["column"]}" seems to say who was acted on'
    )
    if dataset.scores and not builder.is_experiment:
        return build_commented_proposal(
            sections,
            get_text(t"{description}. If it was drawn at random, an experiment can price"),
        )
    try:
        experiment_dataset = (
            dataset if builder.is_experiment else load_as_experiment(builder, table, sections)
        )
    except InputError as error:
        cause = str(error).partition(". ")[0]
        proposal = build_commented_proposal(
            sections,
            get_text(
                t"{description}, but it is no usable experiment. {cause}. If whole stores or "
                t"regions were randomised, give their column as --group. A randomised test could "
                t"price"
            ),
        )
        if isinstance(error, ArmImbalanceError):
            return replace(proposal, dataset=drop_arm_predictors(builder, dataset, error.columns))
        return proposal
    message = get_text(
        t'{description}, so the plan will go by the effect of "{arms["treated"]}" against '
        t'"{arms["control"]}". If that was not drawn at random, remove [experiment].'
    )
    if other_arms := list_other_arms(dataset.columns.history, arms):
        message += get_text(
            t" The rows of {format_quoted_list(other_arms, max_count=MAX_CATEGORY_COUNT)} are set "
            t"aside."
        )
    if (group := builder.data.get("group")) and find_randomized_group(table, arms, [group]):
        message += get_text(
            t' Each value of "{group}" is in one arm only, so it is data.group, and the ranges '
            t"treat it as the unit that was randomised."
        )
    if "prevents" not in prices and has_negative_effect(experiment_dataset):
        question = get_text(
            t'The outcome is rarer under "{arms["treated"]}" than under "{arms["control"]}". '
            t"Is the action meant to prevent it?"
        )
        if prompt:
            sections["prices"]["prevents"] = prompt_for_confirmation(prompt, question)
        elif builder.is_experiment:
            message += get_text(t" {question} If so, add prevents = true under [prices].")
        else:
            raise InputError(
                t"{question} Give --prevents yes or --prevents no. If the arms are reversed, give "
                t"--treated and --control."
            )
    return ExperimentProposal(sections, message, dataset=experiment_dataset)


def drop_arm_predictors(builder: ConfigBuilder, dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Add the features among `names` to `builder.drop_reasons`, and return `dataset` without them.
    A model would learn the action's effect from them. They are kept if no other feature exists.
    """
    features = [name for name in names if name in dataset.features.columns]
    if len(features) == len(dataset.features.columns):
        return dataset
    builder.drop_reasons |= dict.fromkeys(features, get_text(t"predicts who was acted on"))
    return replace(dataset, features=dataset.features.drop(columns=features))


def convert_to_margin(prices: dict[str, Any]) -> dict[str, Any]:
    """Return `prices` in terms of margin and action_cost, which an experiment requires."""
    converted = {key: value for key, value in prices.items() if key not in ERROR_COST_DESCRIPTIONS}
    if "margin" in prices:
        return converted
    cost, loss = prices["false_positive"], prices["false_negative"]
    is_expression = isinstance(cost, str) or isinstance(loss, str)
    margin = f"({loss}) + ({cost})" if is_expression else round(loss + cost, 9)
    return {"margin": margin, "action_cost": cost, **converted}


def load_as_experiment(
    builder: ConfigBuilder, table: InputTable, sections: dict[str, Any]
) -> Dataset:
    """Load `table` with `sections`, adding post-treatment columns to `builder.drop_reasons`."""

    def load_without_columns(drop_reasons: dict[str, str]) -> Dataset:
        data = {**builder.data, "drop": list(drop_reasons)}
        settings = load_settings({"report": builder.report, "data": data, **sections})
        return build_dataset(replace(table, settings=settings))

    try:
        return load_without_columns(builder.drop_reasons)
    except ColumnError as error:
        experiment_dataset = load_without_columns({**builder.drop_reasons, **error.problems})
        builder.drop_reasons.update(error.problems)
        return experiment_dataset


def has_negative_effect(dataset: Dataset) -> bool:
    assert dataset.treated is not None
    treated_labels = dataset.labels[dataset.treated]
    control_labels = dataset.labels[~dataset.treated]
    variance = dataset.labels.var() * (1 / len(treated_labels) + 1 / len(control_labels))
    return bool(control_labels.mean() - treated_labels.mean() > MIN_Z_SCORE * np.sqrt(variance))


def build_commented_proposal(
    sections: dict[str, dict[str, Any]], message_prefix: str
) -> ExperimentProposal:
    lines = [get_text(t"To price the plan by an experiment, use these in place of [prices]:")]
    for name, values in sections.items():
        lines += [
            f"[{name}]",
            *(f"{key} = {format_toml_value(value)}" for key, value in values.items()),
        ]
    message = get_text(
        t"{message_prefix} the plan by the action's real effect: see the end of the config."
    )
    return ExperimentProposal({}, message, "".join(f"\n# {line}" for line in lines) + "\n")
