"""Monotone maps from score to probability."""
