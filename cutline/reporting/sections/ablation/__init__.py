"""Text, tables and charts of the ablation report."""

from .charts import build_differences_chart, build_queue_chart
from .sections import build_ablation_sections, describe_ablation_method
from .summary import build_ablation_summary

__all__ = [
    "build_ablation_sections",
    "build_ablation_summary",
    "build_differences_chart",
    "build_queue_chart",
    "describe_ablation_method",
]
