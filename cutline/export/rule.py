"""Compilation of the simple rule to a score."""

from cutline.analysis.policy.decision_list import Condition, DecisionList

from .expressions import ColumnCompiler
from .query import Sql, build_case, to_sql


def compile_rule(rule: DecisionList, columns: ColumnCompiler) -> Sql:
    branches = [
        (" AND ".join(compile_condition(each, columns) for each in clause.conditions), clause.score)
        for clause in rule.clauses
    ]
    return build_case(branches, rule.default_score)


def compile_condition(condition: Condition, columns: ColumnCompiler) -> str:
    name, operator = columns.resolve_name(condition.column), condition.operator
    is_text = bool(condition.categories) or columns.is_text(name)
    value = columns.compile_text(name) if is_text else columns.compile_number(name)
    if operator in ("is blank", "is not blank"):
        test = "1 = 0" if operator == "is blank" else f"{value} IS NOT NULL"
    elif is_text:
        is_boolean = columns.source.column_types.get(name) == "boolean"
        [test] = columns.source.match_categories(
            value, [condition.categories], merges_booleans=is_boolean
        )
        test = test if operator == "in" else f"NOT {test}"
    else:
        assert condition.value is not None
        test = f"{value} {operator} {to_sql(condition.value)}"
    return f"({test} OR {value} IS NULL)" if condition.matches_blank else test
