"""The ablation pipeline, which measures the effect of each change to a model."""
