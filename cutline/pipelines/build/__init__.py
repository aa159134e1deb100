"""The build pipeline: policy selection and evaluation."""
