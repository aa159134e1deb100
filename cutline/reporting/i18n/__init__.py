"""Localization of a report's sentences, numbers and nouns."""
