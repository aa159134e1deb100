"""Readers of the columns with a role: label, scores, split, weights, arms and features."""
