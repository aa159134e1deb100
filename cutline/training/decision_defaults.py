"""Restoration of the defaults under which a stored decision was made."""

from cutline.config import Settings
from cutline.config.model import AUTO, ESTIMATOR_PATHS
from cutline.errors import InputError
from cutline.schemas.migrations import get_split_defaults
from cutline.training.deployed_decision import DeployedDecision


def apply_decision_defaults(settings: Settings, decision: DeployedDecision) -> Settings:
    """Return `settings` with the unset model kind and split keys taken from `decision`."""
    if not decision.trained:
        return settings
    split, model = settings.split, settings.model
    is_kind_unset = model.kind is None and model.estimator is None
    if is_kind_unset and not (decision.is_uplift or has_python_model(decision)):
        model = model.model_copy(update={"kind": decision.model})
    defaults = get_split_defaults(decision.format)
    split = split.model_copy(
        update={key: defaults[key] for key in defaults.keys() - split.model_fields_set}
    )
    return settings.model_copy(update={"split": split, "model": model})


def has_python_model(decision: DeployedDecision) -> bool:
    """Return whether the model was passed as `model=`, so that no setting names it."""
    is_named = decision.model in (AUTO, *ESTIMATOR_PATHS) or ":" in decision.model
    return decision.trained and not decision.is_uplift and not is_named


def validate_model_available(settings: Settings, decision: DeployedDecision) -> None:
    """Raise InputError if `settings` cannot refit the model of `decision`."""
    if has_python_model(decision) and settings.model.estimator is None:
        if decision.model_error:
            raise InputError(t"{decision.model_error}, or build again.")
        raise InputError(
            t"This decision's model, a {decision.model}, was passed in Python, and no model is "
            t"saved. Use the report's own rank and check there, or name the model in the config, "
            t'as in kind = "my_module:pipeline" under [model], and build again.'
        )
