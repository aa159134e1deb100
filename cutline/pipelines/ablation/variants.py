"""Creation and validation of the model variant for each configured idea."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cutline.analysis.ablation.metrics import get_metric_response
from cutline.analysis.estimators.introspection import has_method_after_fit
from cutline.config.ablation import MAX_IDEAS, POLICY_METRICS, AblationSettings, Idea
from cutline.config.model import AUTO, ESTIMATOR_PATHS, INITIAL
from cutline.errors import InputError
from cutline.io.column_names import match_names
from cutline.localization import get_text
from cutline.schemas.ablation import (
    Change,
    DerivedChange,
    DropChange,
    InteractionsChange,
    ModelChange,
    ParamChange,
)
from cutline.training.fingerprints import (
    compute_digest,
    fingerprint_cutline_source,
    get_library_versions,
)
from cutline.training.model_builder import ModelBuilder
from cutline.training.model_spec import ModelSpec
from cutline.training.resources import Resources
from cutline.training.score_cache import load_arrays, store_arrays


@dataclass(frozen=True)
class Variant:
    """The model `spec` that results from applying `idea` to `base`."""

    idea: Idea
    base: ModelSpec
    spec: ModelSpec

    @property
    def change(self) -> Change | None:
        """The idea's single change, with column names spelled as in the table."""
        idea, base = self.idea, self.base
        if not idea.change:
            return None
        if idea.model:
            return ModelChange("model", idea.model, was=base.kind)
        if idea.params:
            [(name, value)] = idea.params.items()
            return ParamChange("params", name, value, was=base.params.get(name))
        if idea.derived:
            [(name, expression)] = idea.derived.items()
            redefines = bool(match_names(name, base.columns))
            return DerivedChange("derived", name, expression, redefines)
        if idea.drop:
            dropped = [name for name in base.columns if name not in self.spec.columns]
            return DropChange("drop", dropped, each=idea.drop == "each")
        added = [list(product) for product in self.spec.products[len(base.products) :]]
        return InteractionsChange("interactions", added, all=idea.interactions == "all")


def create_variants(ablation: AblationSettings, builder: ModelBuilder) -> list[Variant]:
    variants = []
    for listed in ablation.ideas:
        base = builder.get_base_spec(listed.base)
        for idea in expand_idea(listed, base):
            if idea.pending and (
                idea.drop == "each" or not idea.change or requires_implementation(idea)
            ):
                variants.append(Variant(idea, base, base))
                continue
            variant_spec = builder.apply_idea(base, idea)
            if (
                variant_spec == base
                or idea.model == base.kind
                or is_identical_redefinition(idea, base, variant_spec, builder)
            ):
                raise create_no_change_error(idea, builder)
            if not variant_spec.features:
                raise builder.create_error(
                    get_text(t"The idea drops every feature column."), idea.key
                )
            variants.append(Variant(idea, base, variant_spec))
    if len(variants) > MAX_IDEAS:
        problem = get_text(t'drop = "each" expands to {len(variants):,} ideas')
        raise builder.create_error(
            get_text(t"{problem}, and the limit is {MAX_IDEAS}."), "ablation.ideas"
        )
    return variants


def expand_idea(idea: Idea, base: ModelSpec) -> Iterator[Idea]:
    """Yield `idea` or, for `drop = "each"`, one idea per column with an equal part of `minutes`."""
    if idea.drop != "each" or idea.pending:
        yield idea
        return
    for name in base.columns:
        minutes = idea.minutes and idea.minutes / len(base.columns)
        updates = {"id": f"{idea.id}:{name}", "name": None, "drop": (name,), "minutes": minutes}
        yield idea.model_copy(update=updates)


def requires_implementation(idea: Idea) -> bool:
    """Return whether the column or classifier of `idea` may not exist while it is pending."""
    return bool(idea.derived) or (
        idea.model is not None and idea.model not in (AUTO, *ESTIMATOR_PATHS)
    )


def is_identical_redefinition(
    idea: Idea, base: ModelSpec, variant: ModelSpec, builder: ModelBuilder
) -> bool:
    if not idea.derived or variant.columns != base.columns:
        return False
    base_keys, variant_keys = (map(spec.get_column_key, spec.features) for spec in (base, variant))
    return all(
        old == new or np.array_equal(builder.table[old], builder.table[new], equal_nan=True)
        for old, new in zip(base_keys, variant_keys, strict=True)
    )


def validate_variants(
    ablation: AblationSettings, variants: list[Variant], builder: ModelBuilder, resources: Resources
) -> None:
    """Reject classifiers without the method that the metric needs, and params with no effect.

    Success is cached, so that a build with nothing to fit does not import scikit-learn.
    """
    specs = [builder.get_base_spec(name) for name in (INITIAL, *ablation.bases)]
    specs += [spec for variant in variants for spec in (variant.base, variant.spec)]
    code = [
        builder.fingerprint_code(kind) for kind in sorted({model_spec.kind for model_spec in specs})
    ]
    models = [(spec.kind, spec.params) for spec in specs]
    key = compute_digest(
        "validated",
        ablation.metric,
        models,
        code,
        get_library_versions(),
        fingerprint_cutline_source(),
    )
    if load_arrays(key) is None:
        for spec in specs:
            validate_classifier(ablation.metric, spec, builder)
        for variant in variants:
            if variant.idea.params:
                before, after = (
                    get_json_params(model_spec, builder)
                    for model_spec in (variant.base, variant.spec)
                )
                if before == after:
                    raise create_no_change_error(variant.idea, builder)
    store_arrays(key, {}, resources)


def get_first_classifier(spec: ModelSpec, builder: ModelBuilder) -> Any:
    return next(iter(builder.create_base_estimators(spec).values())).classifier


def get_json_params(spec: ModelSpec, builder: ModelBuilder) -> dict[str, Any]:
    """Return the classifier's nested parameters, with "object" for each non-JSON value."""
    params = get_first_classifier(spec, builder).get_params()
    serialized = (
        json.dumps(value, skipkeys=True, default=lambda _: "object") for value in params.values()
    )
    return dict(zip(params, map(json.loads, serialized), strict=True))


def validate_classifier(metric: str, spec: ModelSpec, builder: ModelBuilder) -> None:
    if (custom_model := builder.get_custom_model(spec.kind)) and custom_model.is_frozen:
        raise InputError(
            t"An ablation fits the model again for each idea, which a frozen model cannot do. "
            t"Give the estimator itself. {custom_model.location}"
        )
    classifier = get_first_classifier(spec, builder)
    response = "score" if metric in POLICY_METRICS else get_metric_response(metric)
    method = {"probability": "predict_proba", "label": "predict"}.get(response)
    if method and not has_method_after_fit(classifier, method):
        raise builder.create_error(
            get_text(
                t'The metric "{metric}" needs {method}, which {type(classifier).__name__} lacks. '
                t'Use another model, or a metric such as "roc_auc".'
            ),
            spec.kind_key,
        )


def create_no_change_error(idea: Idea, builder: ModelBuilder) -> Exception:
    return builder.create_error(
        get_text(
            t'The idea "{idea.id}" changes nothing: its base "{idea.base}" already has this change.'
        ),
        idea.key,
    )
