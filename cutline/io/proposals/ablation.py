"""Proposal of an [ablation] section for a table of cases."""

from cutline.io.dataset import Dataset
from cutline.localization import get_text

from .config_writer import BUDGET_COMMENT, format_toml_value


def format_ablation_section(dataset: Dataset) -> str:
    """Return an [ablation] section with one active idea and commented ones for `dataset`."""
    features = dataset.features
    numeric_names = [name for name, dtype in features.dtypes.items() if dtype.kind == "f"]
    ideas = {get_text(t"Boosted trees"): 'model = "gradient_boosting"'}
    ideas[get_text(t"Stronger regularisation")] = "params = { alpha = 10 }"
    if len(numeric_names) > 1:
        pair = ", ".join(map(format_toml_value, numeric_names[:2]))
        ideas[get_text(t"Multiply two columns")] = f"interactions = [[{pair}]]"
    ideas[get_text(t"Buy more data")] = "pending = true"
    lines = [
        "",
        "[ablation]",
        'metric = "roc_auc"',
        get_text(BUDGET_COMMENT),
    ]
    if len(features.columns) > 1:
        lines += [
            "",
            "[[ablation.ideas]]",
            'id = "drop"',
            get_text(t'drop = "each"  # each column in turn'),
        ]
    lines += [
        "",
        get_text(t"# Each idea makes one change. Uncomment those to measure, or write your own."),
    ]
    for name, change in ideas.items():
        lines += ["", "# [[ablation.ideas]]", f'# name = "{name}"', f"# {change}"]
    return "\n".join(lines) + "\n"
