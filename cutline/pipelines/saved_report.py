"""Reconstruction of a `Report` from its output directory."""

import json
from pathlib import Path

from cutline.config import Settings
from cutline.config.load import load_settings
from cutline.errors import InputError
from cutline.localization import Term
from cutline.report import Report
from cutline.schemas import MODEL_FILE_NAME
from cutline.schemas.findings import parse_results
from cutline.training.decision_file import load_decision
from cutline.training.resources import Resources

from .follow_up.live_decision import LiveDecision

RESTORED_REPORT_KEYS = ("language", "locale", "currency", "accent", "paper", "title", "formats")


def load_report(directory: Path, current_settings: Settings | None) -> Report:
    """Return the report in `directory`. Without `current_settings`, the saved ones apply."""
    results_path, decision_path = directory / "results.json", directory / "decision.json"
    try:
        results = parse_results(results_path.read_bytes())
    except OSError as error:
        raise InputError(
            t"Cannot read {results_path}: {Term(error.strerror)}. Name a build's output directory."
        ) from None
    except ValueError:
        raise InputError(t"{results_path} is not a valid results.json. Build again.") from None
    saved = results.provenance.settings
    report = {
        key: item for key, item in saved.get("report", {}).items() if key in RESTORED_REPORT_KEYS
    }
    settings = current_settings or load_settings({**saved, "report": report})
    if results.decision is None:
        return Report(results, None, settings)
    decision = load_decision(decision_path)
    return Report(
        results,
        json.loads(decision_path.read_bytes()),
        settings,
        LiveDecision(decision, settings, None, Resources(), current_settings is not None),
        (directory / MODEL_FILE_NAME).read_bytes() if decision.final_model else None,
    )
