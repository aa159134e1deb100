"""Paired comparison of model variants, and prioritisation of pending ideas."""
