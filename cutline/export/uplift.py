"""Compilation of the uplift model. It mirrors `UpliftLearners.predict`."""

from dataclasses import replace

from cutline.analysis.uplift.learners import EARLY_ROUNDS, SerializedUplift

from .model import (
    EncodingCompiler,
    MatrixColumn,
    clip_value,
    compile_dot_product,
    compile_predictor,
)
from .query import Sql, to_sql


def compile_uplift(model: SerializedUplift, encoder: EncodingCompiler) -> Sql:
    query, learners, blend = encoder.query, model.learners, model.blend
    assert blend is not None
    matrix = encoder.compile_matrix(model.encoding)
    logistic_arms, boosted_arms = (
        [
            compile_predictor(query, predictor, [*matrix, MatrixColumn("arm", to_sql(arm))])
            for arm in (0, 1)
        ]
        for predictor in (learners.logistic, learners.outcome_booster)
    )
    probability = query.add_column("probability", (logistic_arms[0] + logistic_arms[1]) / 2)
    mean, deviation = learners.probability_moments
    products = (
        query.add_column("product", matrix[first].value * matrix[second].value)
        for first, second in learners.interactions
    )
    augmented = [
        *matrix,
        *(MatrixColumn("product", clip_value(product, -4, 4)) for product in products),
        MatrixColumn("probability", (probability - mean) / deviation),
        MatrixColumn("intercept", to_sql(1)),
    ]
    values, booster = [column.value for column in augmented], learners.effect_booster
    slope = probability * (1 - probability) / learners.outcome_variance
    effects = [
        *(learners.sign * (arms[1] - arms[0]) for arms in (logistic_arms, boosted_arms)),
        compile_dot_product(query, learners.linear_coefficients, values),
        compile_dot_product(query, learners.logit_coefficients, values) * slope,
        compile_predictor(query, replace(booster, trees=booster.trees[:EARLY_ROUNDS]), augmented),
        compile_predictor(query, booster, augmented),
    ]
    centered = [effect - mean for effect, mean in zip(effects, model.effect_means, strict=True)]
    uplift = blend.intercept + compile_dot_product(query, blend.weights, centered)
    return Sql(f"FLOOR({uplift * 1e6 + 0.5})") / 1e6  # as `predict_uplift` rounds
