"""Monitoring of a deployed policy: drift, realized gain and constraints on new cases."""
