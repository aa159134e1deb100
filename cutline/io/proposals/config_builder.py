"""The partial config that `init` accumulates, and its prompts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cutline.config import Settings
from cutline.config.load import load_settings
from cutline.errors import InputError
from cutline.localization import get_text

type Prompt = Callable[[str], str]
NONE_ANSWER = "none"  # declines an inferred value


@dataclass
class ConfigBuilder:
    report: dict[str, str]
    data: dict[str, Any]
    inferred_keys: set[str] = field(default_factory=set)  # not confirmed by the user
    drop_reasons: dict[str, str] = field(default_factory=dict)  # by column name
    declined_keys: set[str] = field(default_factory=set)  # keys of `data` not to infer
    arms: dict[str, str] = field(default_factory=dict)  # the keys of [experiment]

    def build_settings(self, **sections: dict[str, Any]) -> Settings:
        """Validate the config so far, with `sections` added, against the build's schema."""
        # Settings requires a label and prices, so placeholders are used until they are known.
        data = {"label": "", **self.data, "drop": list(self.drop_reasons)}
        config = {"report": self.report, "data": data, "prices": {"margin": 2, "action_cost": 1}}
        if self.is_experiment:
            config["experiment"] = self.arms
        return load_settings(config | sections)

    @property
    def is_experiment(self) -> bool:
        """Whether the user specified the arms."""
        return bool(self.arms) and "column" not in self.inferred_keys

    def is_unset(self, key: str) -> bool:
        return key not in self.data and key not in self.declined_keys

    def set_inferred(self, key: str, value: Any) -> None:
        if value and self.is_unset(key):
            self.data[key] = value
            self.inferred_keys.add(key)

    def get_assigned_columns(self) -> set[str]:
        """Return the columns that already have a role."""
        keys = ("label", "split", "id", "group", "time", "weight", "count")
        other_columns = [*self.data.get("score", ()), *self.data.get("protected", ())]
        other_columns += [self.arms["column"]] if self.is_experiment else []
        return {self.data[key] for key in keys if self.data.get(key)} | {*other_columns}


def prompt_until_valid[T](prompt: Prompt, question: str, parse: Callable[[str], T]) -> T:
    """Prompt until `parse` accepts the answer, for at most three attempts."""
    prompt_text = question
    for _ in range(2):
        try:
            return parse(prompt(prompt_text).strip())
        except InputError as error:
            prompt_text = f"{error}\n{question.splitlines()[-1]}"
    return parse(prompt(prompt_text).strip())


def parse_boolean(text: str) -> bool:
    if text.lower() not in ("y", "yes", "s", "si", "sí", "true", "n", "no", "false"):
        raise InputError(t'Answer yes or no, not "{text}".')
    return text.lower() not in ("n", "no", "false")


def prompt_for_confirmation(prompt: Prompt, question: str) -> bool:
    return prompt_until_valid(prompt, get_text(t"{question} (yes or no): "), parse_boolean)
