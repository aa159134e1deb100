"""Pipelines that compute findings from a dataset."""
