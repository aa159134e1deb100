"""Removal of supporting detail from a PDF that would exceed its page limit."""

from dataclasses import replace

from .elements import Section

MAX_CONDENSE_LEVEL = 2
# A table or the text of these sections gives the chart's figures.
REDUNDANT_CHART_SECTIONS = frozenset(
    {"actions", "desk", "threshold", "capacity", "segments", "optimism", "ablation", "quality"}
)
PER_COLUMN_SECTIONS = frozenset({"segments", "groups"})


def condense_sections(
    sections_by_name: dict[str, list[Section]], level: int
) -> dict[str, list[Section]]:
    """Level 1 removes redundant charts. Level 2 also removes the menu of thresholds, the tables of
    model quality, and the tables of all but the first segment column and protected column."""

    def condense_section(name: str, index: int, section: Section) -> Section:
        if level >= 1 and name in REDUNDANT_CHART_SECTIONS:
            section = replace(section, charts=())
        if level >= 2 and (name == "quality" or (index and name in PER_COLUMN_SECTIONS)):
            section = replace(section, tables=())
        if level >= 2 and section.question == "menu":
            section = replace(section, on_page=False)
        return section

    return {
        name: [condense_section(name, index, section) for index, section in enumerate(sections)]
        for name, sections in sections_by_name.items()
    }
