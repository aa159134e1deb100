"""Uplift learners of increasing flexibility, fitted on one fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
lazy from sklearn.linear_model import LogisticRegression

from ..arrays import BoolArray, FloatArray, IntArray, Split
from ..data.experiment import Experiment
from ..estimators.determinism import configure_deterministic_fit
from ..estimators.encoding import fit_encoder
from ..estimators.features import FeatureTable, Term
from ..estimators.fitted_encoding import FittedEncoding, extract_encoding
from ..estimators.serialization import (
    LinearModel,
    TreeEnsemble,
    generate_matrices,
    serialize_predictor,
)
from .blending import UpliftBlend
from .category_binning import compose_category_bins, fit_category_bins, select_columns_to_bin
from .probes import ProbeEffects, UpliftProbe

# Bounds on the time and memory of one fit.
MAX_ROWS = 200_000
MAX_CELLS = 16_000_000
BATCH_ROWS = 32_768
PREDICT_BATCH_CELLS = 2**19
CENTERING_ROWS = 4_000
INTERACTION_SEARCH_ROWS = 100_000
MAX_INTERACTIONS = 6
# Tuned on the tuning simulations of benchmarks/experiments.py.
OUTCOME_BOOSTER_PARAMS = frozendict({"max_iter": 40, "learning_rate": 0.15, "max_depth": 4})
EFFECT_BOOSTER_PARAMS = frozendict(
    {"max_iter": 50, "learning_rate": 0.08, "max_depth": 4, "max_features": 0.5}
)
SHARED_BOOSTER_PARAMS = frozendict({"early_stopping": False, "max_bins": 63})
EARLY_ROUNDS = 12  # the effect booster at this iteration is an extra, less overfitted learner
POOLING_STRENGTH = 0.3  # weight of the pooled prior variance in each column's own


@dataclass(frozen=True)
class UpliftPredictions:
    """Out-of-sample predictions of the uplift learners, on the scale of
    `Experiment.normalize_outcomes`."""

    probabilities: FloatArray  # of the outcome, averaged over arms
    baselines: FloatArray  # for `Experiment.compute_aipw_scores`
    centered_effects: FloatArray  # per learner: the row's effect minus the learner's mean
    model: SerializedUplift | None = None
    probe_effects: ProbeEffects | None = None


@dataclass(frozen=True, eq=False)
class SerializedUplift:
    """Fitted uplift learners as plain data."""

    encoding: FittedEncoding
    learners: UpliftLearners
    effect_means: FloatArray  # per learner, on the training rows
    blend: UpliftBlend | None = None  # fitted later, on all folds

    def predict_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        assert self.blend is not None
        matrices = generate_matrices(self.encoding, table, terms)
        effects = np.concatenate([self.learners.predict(matrix)[:, 2:] for matrix in matrices])
        return self.blend.predict_uplift(effects - self.effect_means)


def fit_uplift_fold(
    table: FeatureTable,
    terms: Sequence[Term],
    experiment: Experiment,
    fold: IntArray,
    *,
    seed: int,
    return_model: bool = False,
    probe: UpliftProbe | None = None,
) -> UpliftPredictions:
    """Fit the learners on `fold`'s TRAIN rows and predict its VALIDATION rows."""
    train_rows, validation_rows = (
        np.flatnonzero(fold == Split.TRAIN),
        np.flatnonzero(fold == Split.VALIDATION),
    )
    train_rows = np.random.default_rng(seed).permutation(train_rows)
    train_count = min(len(train_rows), MAX_ROWS)
    bins: dict[str, IntArray] = {}
    if wide_columns := select_columns_to_bin(
        table, train_rows[:train_count], MAX_CELLS // train_count
    ):
        train_count = min(train_count, len(train_rows) * 2 // 3)
        bins = {
            name: fit_category_bins(table[name], experiment, train_rows[train_count:])
            for name in wide_columns
        }
        table = {**table, **{name: bins[name][table[name] + np.intp(1)] for name in bins}}
    train_rows = train_rows[:train_count]
    with configure_deterministic_fit(HistGradientBoostingRegressor):
        encoder = fit_encoder(table, terms, train_rows, min_sparse_cells=None)
        matrix = encoder.build_matrix(train_rows)
        learners = fit_uplift_learners(matrix, experiment.select_rows(train_rows), seed)
        # Center the effects: a fold's mean is negatively correlated with that of its held-out rows.
        means = learners.predict(matrix[:CENTERING_ROWS]).mean(axis=0)
        model = None
        if return_model:
            serialized = learners.serialize_models(matrix[:200]) or learners
            encoding = extract_encoding(encoder, table, terms, train_rows)
            one_hot_features = tuple(
                compose_category_bins(feature, bins[name])
                if (name := terms[feature.term_index][0]) in bins
                else feature
                for feature in encoding.one_hot_features
            )
            encoding = replace(encoding, one_hot_features=one_hot_features)
            model = SerializedUplift(encoding, serialized, means[2:])
        del matrix
        if not len(validation_rows):
            return UpliftPredictions(np.empty(0), np.empty(0), np.empty((0, len(means) - 2)), model)
        batches = np.array_split(
            validation_rows, len(validation_rows) * encoder.width // PREDICT_BATCH_CELLS + 1
        )
        predictions = np.concatenate(
            [learners.predict(encoder.build_matrix(rows)) for rows in batches]
        )
        probe_effects = (
            None
            if probe is None
            else probe.compute_effects(
                lambda rows: (learners.predict(rows) - means)[:, 2:],
                encoder,
                terms,
                validation_rows,
                seed,
            )
        )
    return UpliftPredictions(
        predictions[:, 0], predictions[:, 1], predictions[:, 2:] - means[2:], model, probe_effects
    )


@dataclass(eq=False)
class UpliftLearners:
    """Two S-learners, and DR-learners fitted to their AIPW scores: linear in probability, linear in
    log-odds, and boosted.

    The three models are scikit-learn estimators or, after `serialize_models`, plain data.
    """

    propensity: float
    sign: float  # -1 if the action prevents the outcome
    logistic: Any
    outcome_booster: Any
    effect_booster: Any = None
    probability_moments: tuple[float, float] = (0.0, 1.0)
    outcome_variance: float = 1.0
    interactions: Sequence[tuple[int, int]] = ()
    linear_coefficients: Any = None
    logit_coefficients: Any = None

    def fit_effects(self, matrix: FloatArray, experiment: Experiment, seed: int) -> None:
        row_count = len(matrix)
        arm_probabilities = self.predict_by_arm(matrix)
        aipw_scores, logistic_probabilities = (
            experiment.compute_aipw_scores(self.compute_baselines(arm_probabilities)),
            arm_probabilities[0].mean(axis=0),
        )
        self.probability_moments = (
            float(logistic_probabilities.mean()),
            float(logistic_probabilities.std()) or 1.0,
        )
        self.outcome_variance = float(
            np.mean(logistic_probabilities * (1 - logistic_probabilities))
        )
        self.interactions = select_interactions(matrix, aipw_scores)
        sample_weight, augmented = (
            2 / (1 + self.compute_logit_slopes(logistic_probabilities)),
            self.augment_features(matrix, logistic_probabilities),
        )
        self.linear_coefficients = fit_ard_regression(
            augmented, np.ones(row_count), aipw_scores, sample_weight
        )
        self.logit_coefficients = fit_ard_regression(
            augmented, self.compute_logit_slopes(logistic_probabilities), aipw_scores, sample_weight
        )
        # Scaled up for unequal arms, so that a leaf contains both.
        propensity = experiment.propensity
        min_leaf_size = np.clip(row_count / 80, 20, 500) / (4 * propensity * (1 - propensity))
        self.effect_booster = HistGradientBoostingRegressor(
            **EFFECT_BOOSTER_PARAMS,
            **SHARED_BOOSTER_PARAMS,
            random_state=seed,
            min_samples_leaf=round(min_leaf_size),
            l2_regularization=4 * min_leaf_size,
        ).fit(augmented, aipw_scores)

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return columns for the outcome probability, the baseline and each learner's effect."""
        arm_probabilities, propensity = self.predict_by_arm(matrix), self.propensity
        logistic_probabilities = arm_probabilities[0].mean(axis=0)
        augmented = self.augment_features(matrix, logistic_probabilities)
        return np.column_stack(
            [
                np.array([1 - propensity, propensity]) @ arm_probabilities.mean(axis=0),
                self.compute_baselines(arm_probabilities),
                *(self.sign * (treated - control) for control, treated in arm_probabilities),
                augmented @ self.linear_coefficients,
                augmented
                @ self.logit_coefficients
                * self.compute_logit_slopes(logistic_probabilities),
                *self.predict_boosted_effects(augmented),
            ]
        )

    def predict_boosted_effects(self, augmented: FloatArray) -> list[FloatArray]:
        """Return the effect booster's predictions after EARLY_ROUNDS, and after its last round."""
        if isinstance(booster := self.effect_booster, TreeEnsemble):
            augmented = booster.prepare_matrix(augmented)
            early_booster = replace(booster, trees=booster.trees[:EARLY_ROUNDS])
            return [early_booster.predict_scores(augmented), booster.predict_scores(augmented)]
        stages = enumerate(booster.staged_predict(augmented), start=1)
        return [item for index, item in stages if index in (EARLY_ROUNDS, booster.n_iter_)]

    def serialize_models(self, matrix: FloatArray) -> UpliftLearners | None:
        """Return a copy with plain-data models, or None unless they match on `matrix`."""
        with_arm = append_columns(matrix, 1.0)
        augmented = self.augment_features(matrix, self.predict_by_arm(matrix)[0].mean(axis=0))
        logistic, outcome_booster = (
            serialize_predictor(model, with_arm, predict_probabilities(model, with_arm))
            for model in (self.logistic, self.outcome_booster)
        )
        effects = self.effect_booster.predict(augmented)
        effect_booster = serialize_predictor(self.effect_booster, augmented, effects)
        if not (logistic and outcome_booster and effect_booster):
            return None
        return replace(
            self, logistic=logistic, outcome_booster=outcome_booster, effect_booster=effect_booster
        )

    def predict_by_arm(self, matrix: FloatArray) -> FloatArray:
        """Return outcome probabilities with shape (models, arms, rows)."""
        with_arm, probabilities = append_columns(matrix, 0.0), np.empty((2, 2, len(matrix)))
        for arm in (0, 1):
            with_arm[:, -1] = arm
            for index, model in enumerate((self.logistic, self.outcome_booster)):
                probabilities[index, arm] = predict_probabilities(model, with_arm)
        return probabilities

    def compute_baselines(self, arm_probabilities: FloatArray) -> FloatArray:
        return np.asarray(
            np.array([self.propensity, 1 - self.propensity]) @ arm_probabilities.mean(axis=0)
        )

    def compute_logit_slopes(self, probabilities: FloatArray) -> FloatArray:
        """Return the logistic derivative at `probabilities`, relative to its training mean."""
        return probabilities * (1 - probabilities) / self.outcome_variance

    def augment_features(self, matrix: FloatArray, probabilities: FloatArray) -> FloatArray:
        """Append the interactions, the standardised `probabilities` (a common effect modifier) and
        an intercept to `matrix`.
        """
        products = (np.clip(matrix[:, a] * matrix[:, b], -4, 4) for a, b in self.interactions)
        return append_columns(
            matrix,
            *products,
            (probabilities - self.probability_moments[0]) / self.probability_moments[1],
            1.0,
        )


def fit_uplift_learners(matrix: FloatArray, experiment: Experiment, seed: int) -> UpliftLearners:
    experiment = experiment.normalize_outcomes()
    with_arm = append_columns(matrix, experiment.treated)
    labels, label_weight, tolerance = experiment.outcomes, None, 1e-3
    if experiment.is_continuous:
        tolerance *= min(1.0, 10 * float(labels.mean()))  # the gradient scales with the mean
        with_arm, labels, label_weight = expand_fractional_labels(with_arm, labels * 1.0)
    logistic = LogisticRegression(tol=tolerance, max_iter=300).fit(with_arm, labels, label_weight)
    outcome_booster = HistGradientBoostingClassifier(
        **OUTCOME_BOOSTER_PARAMS,
        **SHARED_BOOSTER_PARAMS,
        random_state=seed,
        min_samples_leaf=30,
        l2_regularization=10,
    ).fit(with_arm, labels, label_weight)
    del with_arm
    learners = UpliftLearners(experiment.propensity, experiment.sign, logistic, outcome_booster)
    learners.fit_effects(matrix, experiment, seed)
    return learners


def predict_probabilities(model: Any, matrix: FloatArray) -> FloatArray:
    if isinstance(model, LinearModel | TreeEnsemble):
        return model.predict_scores(matrix)
    return np.asarray(model.predict_proba(matrix)[:, 1])


def expand_fractional_labels(
    matrix: FloatArray, fractions: FloatArray
) -> tuple[FloatArray, BoolArray, FloatArray]:
    """Return rows, labels and weights on which a classifier predicts the mean of `fractions`. That
    quasi-binomial fit is multiplicative where the mean is small, as amounts usually are.
    """
    weights = np.append(1 - fractions, fractions)
    rows = np.flatnonzero(weights)
    return matrix[rows % len(matrix)], rows >= len(matrix), weights[rows]


def append_columns(matrix: FloatArray, *columns: Any) -> FloatArray:
    return np.column_stack([matrix, *(np.broadcast_to(column, len(matrix)) for column in columns)])


def select_interactions(matrix: FloatArray, aipw_scores: FloatArray) -> list[tuple[int, int]]:
    """Return the column pairs whose product correlates with `aipw_scores` after correction for
    multiple testing. A tree cannot find a pair that has no main effects.
    """
    centered = matrix[:INTERACTION_SEARCH_ROWS].astype(np.float32)
    centered -= centered.mean(axis=0)
    weighted_features = (
        centered
        * (aipw_scores[:INTERACTION_SEARCH_ROWS] - aipw_scores.mean()).astype(np.float32)[:, None]
    )
    sums = weighted_features.T @ centered
    chi_square = np.triu(
        sums**2 / (np.square(weighted_features, out=weighted_features).T @ centered**2 + 1e-9)
    )
    best = np.argsort(-chi_square, axis=None, kind="stable")[:MAX_INTERACTIONS]
    best = best[chi_square.flat[best] > 2 * np.log(chi_square.size + 10)]
    return [divmod(int(index), len(chi_square)) for index in best]


def fit_ard_regression(
    matrix: FloatArray, scale: FloatArray, targets: FloatArray, sample_weight: FloatArray
) -> FloatArray:
    """Regress `targets` on `matrix` with each row multiplied by `scale`. The last column is the
    intercept.

    Automatic relevance determination (MacKay's updates) shrinks each coefficient separately, so
    irrelevant columns do not force shrinkage of a relevant one.
    """
    sample_weight = sample_weight / np.mean(sample_weight * targets**2)
    gram = np.zeros((matrix.shape[1],) * 2)
    for start in range(0, len(matrix), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        gram += (matrix[batch].T * (sample_weight * scale**2)[batch]) @ matrix[batch]
    moments, sampling_variance = (sample_weight * scale * targets) @ matrix, 1 / gram[-1, -1]
    variances = np.full(len(gram), 4 * sampling_variance)
    for _ in range(12):
        variances[-1] = 1.0
        covariance = np.linalg.inv(gram + np.diag(1 / variances))
        coefficients, effective_dof = covariance @ moments, 1 - np.diag(covariance) / variances
        pooled_variance = (coefficients[:-1] @ coefficients[:-1] + sampling_variance) / (
            effective_dof[:-1].sum() + 1
        )
        variances = (coefficients**2 + POOLING_STRENGTH * pooled_variance) / (
            effective_dof + POOLING_STRENGTH
        )
    return np.asarray(coefficients)
