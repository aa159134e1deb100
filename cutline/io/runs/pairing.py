"""Pairing of runs by seed and fold."""

from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np

from cutline.analysis.arrays import FloatArray
from cutline.config.model import INITIAL
from cutline.errors import InputError
from cutline.localization import get_text

from .columns import LOGGING_HINT
from .load import Runs

MAX_LISTED_RUNS = 5


@dataclass(frozen=True)
class PairedRuns:
    """Runs aligned on the initial model's seeds and folds. A missing run has a NaN score."""

    runs: Runs
    run_keys: list[tuple[int, str]]  # sorted (seed, fold) pairs
    seeds: list[int]

    @classmethod
    def from_runs(cls, runs: Runs) -> PairedRuns:
        run_keys = sorted(runs.scores[INITIAL])
        fold_counts = Counter(seed for seed, _ in run_keys)
        max_seed, max_count = fold_counts.most_common()[0]
        min_seed, min_count = fold_counts.most_common()[-1]
        folds = sorted({fold for _, fold in run_keys})
        if max_count != min_count and len(folds) > max_count:
            raise InputError(
                t'{runs.table.name}: "{runs.initial}" has {max_count} folds for seed {max_seed}, '
                t"but {min_count} for seed {min_seed}. Every seed needs all of its folds."
            )
        if max_count > 1 and (seeds_without_fold := [seed for seed, fold in run_keys if not fold]):
            raise InputError(
                t'{runs.table.name}: a run of "{runs.initial}" with seed {seeds_without_fold[0]} '
                t"has no fold, but other runs do. If it is a summary row, delete it."
            )
        unnumbered_folds = [fold for _, fold in run_keys if not any(map(str.isdigit, fold))]
        if 0 < len(unnumbered_folds) < len(run_keys):
            raise InputError(
                t'{runs.table.name}: "{runs.initial}" has a fold "{unnumbered_folds[0]}" among '
                t"numbered folds. If it is a summary row, delete it. Otherwise, number the fold."
            )
        if len(folds) == max_count:
            run_keys = list(product(fold_counts, folds))
        return cls(runs, run_keys, list(fold_counts))

    @property
    def fold_count(self) -> int:
        return len(self.run_keys) // len(self.seeds)

    def get_keys(self, model: str) -> set[tuple[int, str]]:
        return set(self.runs.scores.get(model, ()))

    def is_complete(self, model: str) -> bool:
        return self.get_keys(model) >= self.get_keys(INITIAL)

    def has_enough_pairs(self, model: str) -> bool:
        """Return whether `model` has a match for more than half of the initial model's runs."""
        return len(self.get_keys(model) & self.get_keys(INITIAL)) > len(self.get_keys(INITIAL)) / 2

    def is_partly_run(self, model: str) -> bool:
        """Return whether `model` has too few pairs because of missing runs, not other seeds."""
        keys = self.get_keys(model)
        is_aligned = model in self.runs.unfinished or keys <= set(self.run_keys)
        return is_aligned and not self.has_enough_pairs(model)

    def get_scores(self, model: str) -> FloatArray:
        """Return the scores of `model`, with shape (seeds, folds)."""
        scores = self.runs.scores.get(model, {})
        return np.reshape([scores.get(key, np.nan) for key in self.run_keys], (len(self.seeds), -1))

    def get_paired_scores(self, model: str, base: str) -> tuple[FloatArray, FloatArray]:
        """Return the scores of `model` and `base`, each NaN wherever either lacks a run."""
        scores, base_scores = self.get_scores(model), self.get_scores(base)
        is_missing = np.isnan(scores + base_scores)
        if np.sum(~is_missing) < min(2, len(self.run_keys)):
            raise self.create_unpaired_error(model, base)
        return np.where(is_missing, np.nan, scores), np.where(is_missing, np.nan, base_scores)

    def validate_model(self, model: str) -> None:
        """Raise `InputError` if `model` has too few pairs, or another number of folds."""
        if not self.has_enough_pairs(model):
            raise self.create_unpaired_error(model)
        for first, second in ((model, INITIAL), (INITIAL, model)):
            folds = {fold for _, fold in self.get_keys(first)}
            unmatched_count = sum(fold not in folds for _, fold in self.get_keys(second))
            if unmatched_count > 1 and first not in self.runs.unfinished:
                raise self.create_unpaired_error(model)

    def create_unpaired_error(self, model: str, base: str = INITIAL) -> InputError:
        model_keys, base_keys = self.get_keys(model), self.get_keys(base)
        base_name = self.runs.initial if base == INITIAL else base
        problems = [
            get_text(t'"{name}" has no finished run for {format_run_keys(sorted(run_keys))}')
            for name, run_keys in (
                (model, base_keys - model_keys),
                (base_name, model_keys - base_keys),
            )
            if run_keys
        ]
        return InputError(
            t'{self.runs.table.name}: "{model}" cannot be compared with "{base_name}", since '
            t"{get_text(t' and ').join(problems) or get_text(t'they have too few runs')}. Run "
            t'what is missing, or list "{model}" in [[ablation.ideas]] with pending = true. '
            t"{LOGGING_HINT}"
        )


def format_run_keys(run_keys: list[tuple[int, str]]) -> str:
    labels = [
        get_text(t"seed {seed}") + (fold and get_text(t" (fold {fold})"))
        for seed, fold in run_keys[:MAX_LISTED_RUNS]
    ]
    omitted_count = len(run_keys) - len(labels)
    return ", ".join(labels) + (get_text(t" and {omitted_count:,} more") if omitted_count else "")
