import json
import shutil
from pathlib import Path

import pandas as pd

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_example_notebook_writes_pdf_and_work_list(tmp_path, monkeypatch, pdf_pages):
    shutil.copy(EXAMPLES / "sales.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for cell in json.loads((EXAMPLES / "own_model.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert "Call the 60 highest-scoring opportunities" in pdf_pages("sales-report/report.pdf")[0]
    calls = pd.read_csv("calls.csv")
    assert len(calls) == len(namespace["new"]) and calls.score.is_monotonic_decreasing
    assert (calls.act == "yes").sum() == 60 and (calls.holdout == "yes").any()
