"""The full specification of a model: its kind, parameters and features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cutline.analysis.estimators.features import Term
from cutline.schemas.training import ModelDescription


@dataclass(frozen=True)
class ModelSpec:
    kind: str
    params: Mapping[str, Any]
    columns: tuple[str, ...]
    derived: Mapping[str, str] = frozendict()  # expressions defined by ideas
    products: tuple[Term, ...] = ()
    sources: Mapping[str, str] = field(default=frozendict(), compare=False)
    kind_key: str = field(default="model.kind", compare=False)  # config keys, for errors
    params_key: str = field(default="model.params", compare=False)

    @property
    def features(self) -> tuple[str, ...]:
        multiplied = (name for product in self.products for name in product)
        return tuple(dict.fromkeys([*self.columns, *multiplied]))

    @property
    def terms(self) -> tuple[Term, ...]:
        terms = [*((name,) for name in self.columns), *self.products]
        return tuple(tuple(map(self.get_column_key, term)) for term in terms)

    def get_column_key(self, name: str) -> str:
        """Return the feature table's key for `name`: its definition, if an idea derives it."""
        return self.sources.get(name, name)

    def to_description(self) -> ModelDescription:
        products = [list(product) for product in self.products]
        return ModelDescription(
            self.kind, dict(self.params), list(self.columns), dict(self.derived), products
        )
