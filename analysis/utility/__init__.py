"""Utility of each action for each case, relative to taking no action."""
