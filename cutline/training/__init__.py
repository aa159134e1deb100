"""Model training, the score cache and parallel execution."""
