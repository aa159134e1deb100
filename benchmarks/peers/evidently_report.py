"""Evidently's classification report: python evidently_report.py SCORES.csv OUT.html"""

import sys

import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset

columns = DataDefinition(
    classification=[BinaryClassification(target="label", prediction_probas="score")]
)
dataset = Dataset.from_pandas(pd.read_csv(sys.argv[1]), data_definition=columns)
Report([ClassificationPreset()]).run(dataset).save_html(sys.argv[2])
