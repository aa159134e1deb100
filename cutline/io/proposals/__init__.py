"""Inference of an initial config from a table and the answers given to `init`."""
