"""Calendar periods in SQL. It mirrors `cutline.analysis.policy.coverage`.

Dates are days since 1970, so that calendar arithmetic needs no dialect's date functions.
"""

from dataclasses import dataclass

from cutline.analysis.data.periods import (
    DAYS_PER_PERIOD,
    MIN_FULL_FRACTION,
    MONTHS_PER_PERIOD,
    PeriodUnit,
)
from cutline.analysis.policy import coverage
from cutline.analysis.policy.coverage import ArrivalProfile

from .query import Operand, QueryBuilder, Sql, build_case, build_maximum, build_minimum, to_sql

EPOCH_DAY = 719_468  # 1970-01-01, in days since 0000-03-01, from which leap days end a year
EPOCH_MONTH = 23_638  # 1970-01, in months since 0000-03


@dataclass(frozen=True)
class Queue:
    """The rows that share a capacity, and the part of a period that they cover."""

    partition: str  # the argument of PARTITION BY
    length: Operand
    offset: Operand = 0.0


def compile_month_number(query: QueryBuilder, day: Sql) -> Sql:
    """Return the months since 1970 of the whole number `day`."""
    century = f"FLOOR((4 * ({day} + {EPOCH_DAY}) + 3) / 146097)"
    julian_day = query.add_column(
        "julian_day", f"{day} + {EPOCH_DAY} + {century} - FLOOR({century} / 4)"
    )
    year = f"FLOOR((4 * {julian_day} + 3) / 1461)"
    month = f"FLOOR((5 * ({julian_day} - FLOOR(1461 * {year} / 4)) + 2) / 153)"
    return query.add_column("month", f"12 * {year} + {month} - {EPOCH_MONTH}")


def compile_period_number(query: QueryBuilder, day: Sql, unit: PeriodUnit) -> Sql:
    if unit in MONTHS_PER_PERIOD:
        number = f"FLOOR({compile_month_number(query, day)} / {MONTHS_PER_PERIOD[unit]})"
    else:
        number = str(day) if unit == "day" else f"FLOOR(({day} + 3) / 7)"
    return query.add_column(unit, f"CAST({number} AS BIGINT)")  # BigQuery cannot partition doubles


def compile_period_start(number: str, unit: PeriodUnit) -> str:
    """Return the first day of period `number`, for a `unit` longer than a day."""
    if unit == "week":
        return f"7 * {number} - 3"
    month = f"({MONTHS_PER_PERIOD[unit]} * {number} + {EPOCH_MONTH})"
    year = f"FLOOR({month} / 12)"
    return (
        f"FLOOR(1461 * {year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400) "
        f"+ FLOOR((153 * ({month} - 12 * {year}) + 2) / 5) - {EPOCH_DAY}"
    )


@dataclass(frozen=True)
class CoverageCompiler:
    """A compiler of each row's queue, for a capacity per `unit` of `volume` cases."""

    query: QueryBuilder
    partition: str  # separates the rows that can be ranked from the others
    unit: PeriodUnit
    volume: float
    arrivals: ArrivalProfile

    def add_window(self, name: str, function: str, suffix: str = "") -> Sql:
        window = f"PARTITION BY {self.partition}{suffix}"
        return self.query.add_column(name, f"{function} OVER ({window})")

    def compile_queue(self, timestamp: Sql) -> Queue:
        """Return one queue per calendar period or, if the table's size is implausible, just one."""
        add_column = self.query.add_column
        day = add_column("day", f"CAST(FLOOR({timestamp}) AS BIGINT)")
        row_count = self.add_window("row_count", "COUNT(*)")
        first, last = self.compile_date_range(day, row_count)
        day = add_column(
            "day", build_case([(f"{day} < {first}", first), (f"{day} > {last}", last)], day)
        )
        period = compile_period_number(self.query, day, self.unit)
        length, offset = self.compile_fractions(day, period, first, last)
        position = self.add_window("position", "ROW_NUMBER()", f", {period} ORDER BY {day}")
        first_length = build_case([(f"{position} = 1", length)], 0)
        period_count = self.add_window("period_count", f"SUM({first_length})")
        is_plausible = self.compile_plausibility(row_count, period_count)
        queue_id, length, offset = (
            add_column(f"queue_{name}", build_case([(is_plausible, value)], fallback))
            for name, value, fallback in (
                ("id", period, Sql("0")),
                ("length", length, period_count),
                ("offset", offset, Sql("0")),
            )
        )
        return Queue(f"{self.partition}, {queue_id}", length, offset)

    def compile_date_range(self, day: Sql, row_count: Sql) -> tuple[Sql, Sql]:
        """Return the first and the last day that are not outliers."""
        position = self.add_window("position", "ROW_NUMBER()", f" ORDER BY {day}")
        cumulative_count = self.add_window("cumulative_count", "COUNT(*)", f" ORDER BY {day}")
        day_count = self.add_window("day_count", "COUNT(*)", f", {day}")

        def add_quartile(quarters: int) -> Sql:
            scaled = f"({quarters} * ({row_count} - 1))"  # the index is rounded half to even
            index = f"FLOOR({scaled} / 4 + 0.5e0) - CASE WHEN {scaled} % 8 = 2 THEN 1 ELSE 0 END"
            value = f"CASE WHEN {position} - 1 = {index} THEN {day} END"
            return self.add_window("quartile", f"MAX({value})")

        lower, upper = add_quartile(1), add_quartile(3)
        daily_volume = self.volume / DAYS_PER_PERIOD[self.unit]
        rate = build_minimum(daily_volume, row_count / 2 / (upper - lower + 1))
        excess = self.query.add_column(
            "excess", cumulative_count - coverage.MIN_RELATIVE_RATE * rate * day
        )
        first, last = (
            self.add_window(
                name,
                f"FIRST_VALUE({day})",
                f" ORDER BY CASE WHEN {condition} THEN 0 ELSE 1 END, {objective}, {day}",
            )
            for name, condition, objective in (
                ("first_day", f"{day} <= {lower}", excess - day_count),
                ("last_day", f"{day} >= {upper}", -excess),
            )
        )
        return first, last

    def compile_fractions(
        self, day: Sql, period: Sql, first: Sql, last: Sql
    ) -> tuple[Operand, Operand]:
        """Return the fraction of each row's period that the table covers, and that precedes it."""
        add_column, step = self.query.add_column, self.arrivals.date_step
        assert step is not None
        if step >= MIN_FULL_FRACTION * DAYS_PER_PERIOD[self.unit]:
            return 1.0, 0.0
        start = add_column("period_start", compile_period_start(str(period), self.unit))
        end = add_column("period_end", compile_period_start(f"({period} + 1)", self.unit))
        working_flags = self.compile_working_weekdays(day)

        def count_working_days(lower: Sql, upper: Sql) -> Sql:
            counts = (
                flag * Sql(f"(FLOOR(({upper} + {2 - n}) / 7) - FLOOR(({lower} + {2 - n}) / 7))")
                for n, flag in enumerate(working_flags)
            )
            return add_column("working_days", " + ".join(map(str, counts)))

        total = count_working_days(start, end)
        min_count = coverage.MAX_UNOBSERVED_COUNT
        before, after = (
            add_column("gap", build_case([(f"{gap * self.volume} >= {min_count}", gap)], 0))
            for gap in (
                count_working_days(start, first) / total,
                count_working_days(last + 1, end) / total,
            )
        )
        if step > 7:
            earliest, latest = (
                self.add_window("period_day", f"{function}({day})", f", {period}")
                for function in ("MIN", "MAX")
            )
            length = add_column("length", (latest - earliest + step) / DAYS_PER_PERIOD[self.unit])
        else:
            length = add_column("length", build_maximum(1 - before - after, to_sql(1) / total))
        is_partial = f"{length} < {to_sql(MIN_FULL_FRACTION)}"
        if step <= 7:
            size = self.add_window("period_size", "COUNT(*)", f", {period}") / self.volume
            is_partial += f" OR {size} <= {(1 + length) / 2}"
        is_partial = f"({first} >= {start} OR {last} < {end}) AND ({is_partial})"
        return (
            add_column("length", build_case([(is_partial, length)], 1)),
            add_column("offset", build_case([(is_partial, before)], 0)),
        )

    def compile_working_weekdays(self, day: Sql) -> list[Operand]:
        """Return 1 for each weekday from Monday that is worked in the history or in the table."""
        if len(self.arrivals.weekdays) == 7:
            return [1.0] * 7
        weekday = self.query.add_column("weekday", f"(({day} + 3) % 7 + 7) % 7")
        count = self.add_window("weekday_count", "COUNT(*)", f", {weekday}")
        min_count = coverage.MIN_WEEKDAY_SHARE * self.add_window("max_count", f"MAX({count})")
        flags: list[Operand] = [1.0] * 7
        for index in sorted(set(range(7)) - set(self.arrivals.weekdays)):
            flag = build_case([(f"{weekday} = {index} AND {count} > {min_count}", 1)], 0)
            flags[index] = self.add_window("is_worked", f"MAX({flag})")
        return flags

    def compile_plausibility(self, row_count: Sql, period_count: Sql) -> str:
        """Return the condition of `ArrivalProfile.is_plausible_size`."""
        expected, day_count = self.volume * period_count, DAYS_PER_PERIOD[self.unit] * period_count
        ranges = self.arrivals.size_ranges or {self.unit: (1.0, 1.0)}
        *units, shortest = sorted(ranges, key=DAYS_PER_PERIOD.__getitem__, reverse=True)
        conditions = {
            unit: f"{to_sql(DAYS_PER_PERIOD[unit] * MIN_FULL_FRACTION)} <= {day_count}"
            for unit in units
        }
        low, high = (
            build_case([(conditions[u], ranges[u][side]) for u in units], ranges[shortest][side])
            for side in (0, 1)
        )
        noise = coverage.POISSON_TOLERANCE * Sql(f"SQRT({expected})")
        minimum = build_minimum(expected * low / coverage.SIZE_TOLERANCE, expected - noise)
        maximum = build_maximum(expected * high * coverage.SIZE_TOLERANCE, expected + noise)
        condition = f"{row_count} BETWEEN {minimum} AND {maximum}"
        return f"{self.query.add_column('is_plausible', build_case([(condition, 1)], 0))} = 1"
