"""Ablation tables, shared by the page and the workbook."""

from dataclasses import dataclass

from cutline.config.model import INITIAL
from cutline.reporting.i18n.formats import MISSING_VALUE_TEXT
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.ablation import AblationFindings, Contrast, ListedIdea, MoneySaved

from ..elements import Cell, Row, Table
from .labels import (
    format_ablation_message,
    format_difference_range,
    format_idea_name,
    format_idea_names,
    format_idea_prefix,
    format_metric_name,
    get_verdict_key,
    is_short_list,
)

type Cells = dict[str, Cell | None]

DETAIL_COLUMNS = ("id", "min", "max", "first_estimate", "date")  # shown only in the workbook
WORTH_COLUMNS = ("worth_case", "worth_period")


@dataclass(frozen=True)
class AblationTables:
    ablation: AblationFindings
    translator: Translator

    def build_ideas_table(self) -> Table:
        ideas, rows = self.ablation.registry, []
        has_estimates = any(idea.expected_gain is not None for idea in ideas)
        for idea in ideas:
            cells = (
                self.build_name_cells(idea)
                | self.build_difference_cells(idea)
                | self.build_estimate_cells(idea, shown=has_estimates)
            )
            cells |= self.build_verdict_cells(idea) | {
                "minutes": build_optional_cell(idea.minutes),
                "date": Cell(idea.measured),
            }
            rows.append(Row(cells, marked=get_verdict_key(idea) == "improves"))
        return Table(
            format_ablation_message(
                self.ablation,
                "caption",
                self.translator,
                metric=format_metric_name(self.ablation, self.translator),
            ),
            rows,
            "registry",
            note=format_metric_name(self.ablation, self.translator),
            page_only=["seed_range"],
            workbook_only=[
                *DETAIL_COLUMNS,
                "base",
                "minutes",
                *list_redundant_worth_columns(ideas[0]),
            ],
            last_in_workbook=[*WORTH_COLUMNS, "estimate", "first_estimate", "minutes", "date"],
        )

    def build_bases_table(self) -> Table:
        rows = []
        for base in self.ablation.bases:
            difference_cells, names = (
                self.build_difference_cells(base),
                format_idea_names(base.ideas, self.ablation, self.translator),
            )
            count_text = (
                None if is_short_list(names) else self.translator("ablation.changes", n=len(names))
            )
            cells = {
                "base": Cell(base.name),
                "ideas": Cell("; ".join(names), text=count_text),
                "together": difference_cells["difference"],
                "sum_of_parts": self.build_gain_cell(base.sum_of_parts),
            }
            is_shipped = base.name == self.ablation.ship.base
            rows.append(
                Row(cells | difference_cells | self.build_verdict_cells(base), marked=is_shipped)
            )
        return Table(
            self.translator("ablation.bases_caption"),
            rows,
            "bases",
            note=format_metric_name(self.ablation, self.translator),
            page_only=["together", "seed_range"],
            workbook_only=[
                *DETAIL_COLUMNS,
                "difference",
                "seed_range",
                "wins",
                *list_redundant_worth_columns(base),
            ],
            last_in_workbook=WORTH_COLUMNS,
            text_columns=2,
        )

    def build_queue_table(self) -> Table:
        rows = []
        for idea in self.ablation.queue:
            is_next = idea.id == self.ablation.next
            status_key = "is_next" if is_next else "fits" if idea.fits else "too_long"
            cells = (
                self.build_name_cells(idea)
                | {"minutes": Cell(idea.minutes, "tally")}
                | self.build_estimate_cells(idea)
            )
            cells["gain_per_hour"] = self.build_gain_cell(idea.gain_per_hour)
            cells["fits"] = Cell(self.translator(f"ablation.{status_key}"))
            rows.append(Row(cells, marked=is_next))
        caption = self.translator("ablation.queue_caption")
        note = format_metric_name(self.ablation, self.translator)
        return Table(caption, rows, "queue", note, workbook_only=[*DETAIL_COLUMNS, "base"])

    def build_seeds_table(self) -> Table:
        """Tabulate the initial model's score and each idea's difference, by seed."""

        def build_row(idea_id: str, seed: int, **figure: Cell) -> Row:
            return Row({"id": Cell(idea_id), "seed": Cell(seed, "exact"), **figure})

        rows = [
            build_row(INITIAL, s.seed, score=Cell(s.score, "exact"))
            for s in self.ablation.base_scores
        ]
        for idea in self.ablation.registry:
            for seed, difference in zip(
                idea.seeds or self.ablation.seeds, idea.differences, strict=True
            ):
                rows.append(
                    build_row(idea.id, seed, seed_difference=self.build_gain_cell(difference))
                )
        return Table(
            format_metric_name(self.ablation, self.translator), rows, "seeds", on_page=False
        )

    def build_name_cells(self, idea: ListedIdea) -> Cells:
        below = (
            None if idea.base == INITIAL else self.translator("ablation.on_base", name=idea.base)
        )
        name = Cell(
            format_idea_name(idea, self.translator),
            label=format_idea_prefix(idea, self.translator),
            below=below,
        )
        return {"id": Cell(idea.id), "idea": name, "base": Cell(idea.base)}

    def build_difference_cells(self, contrast: Contrast) -> Cells:
        mean, range_text = (
            self.format_signed(contrast.mean),
            format_difference_range(contrast, self.ablation, self.translator),
        )
        wins = self.translator("ablation.wins", n=contrast.wins, of=len(contrast.differences))
        interval_cell = Cell(contrast.mean, "signed", contrast.low, contrast.high, mean, range_text)
        return {
            "difference": interval_cell
            if self.ablation.can_confirm
            else self.build_gain_cell(contrast.mean),
            "seed_range": Cell(
                self.format_signed(contrast.min), below=self.format_signed(contrast.max)
            ),
            "min": self.build_gain_cell(contrast.min),
            "max": self.build_gain_cell(contrast.max),
            "wins": Cell(contrast.wins, "exact", text=wins),
        }

    def build_verdict_cells(self, contrast: Contrast) -> Cells:
        verdict, worth = self.translator(f"verdict.{get_verdict_key(contrast)}"), contrast.worth
        text = (
            verdict if contrast.converged else f"{verdict} {self.translator('ablation.unfinished')}"
        )
        return {
            "worth_case": self.build_savings_cell(worth.per_case if worth else None, "cents"),
            "worth_period": self.build_savings_cell(worth.per_period if worth else None, "money"),
            "standing": Cell(verdict, text=text, wraps=True),
        }

    def build_estimate_cells(self, idea: ListedIdea, *, shown: bool = True) -> Cells:
        def format_estimate(gain: float | None) -> str:
            needs_more_decimals = gain and round(gain, self.ablation.decimals) != gain
            return (
                self.translator.format_field(gain, "exact")
                if needs_more_decimals
                else self.format_signed(gain)
            )

        gain, first = idea.expected_gain, idea.first_estimate
        below = (
            self.translator("ablation.edited", first=format_estimate(first))
            if idea.estimate_edited
            else None
        )
        estimate = Cell(gain, "signed", text=format_estimate(gain), below=below)
        return {
            "estimate": estimate if shown else None,
            "first_estimate": build_optional_cell(first, "signed"),
        }

    def build_savings_cell(self, savings: MoneySaved | None, style: str) -> Cell | None:
        if savings is None:
            return None
        rounded_text, range_text = (
            self.translator.format_field(savings, spec) for spec in ("about", "range")
        )
        return Cell(savings.total, style, text=rounded_text, below=range_text)

    def build_gain_cell(self, value: float | None) -> Cell:
        return Cell(value, "signed", text=self.format_signed(value))

    def format_signed(self, value: float | None) -> str:
        return (
            MISSING_VALUE_TEXT
            if value is None
            else self.translator.formats.format_signed(value, self.ablation.decimals)
        )


def build_optional_cell(value: float | None, style: str = "tally") -> Cell | None:
    return None if value is None else Cell(value, style)


def list_redundant_worth_columns(contrast: Contrast) -> list[str]:
    """Return ["worth_case"] if the page shows the worth per period instead."""
    return ["worth_case"] if contrast.worth and contrast.worth.per_period else []
