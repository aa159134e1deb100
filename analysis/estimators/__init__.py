"""Data splitting, feature encoding and classifier fitting."""
