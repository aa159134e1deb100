"""Estimation of treatment effects from a randomised experiment."""
