"""Policies, their optimization under constraints, and their cross-validation."""
