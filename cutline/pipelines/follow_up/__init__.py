"""The `rank` and `check` pipelines, which apply a saved decision to new cases."""
