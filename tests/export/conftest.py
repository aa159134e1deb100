"""Databases in which the exported queries run."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from sqlglot import exp, parse_one

TABLE_NAME = "new cases"
POSTGRES_TYPES = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp"}


def find_postgres_directory():
    candidates = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    initdb = next(filter(None, candidates), None)
    assert initdb, "these tests need PostgreSQL, which ./run test installs"
    return Path(initdb).resolve().parent


@pytest.fixture(scope="session")
def postgres():
    """A connection to a new server that listens only on a socket in a private directory."""
    binaries = find_postgres_directory()
    user = "nobody" if os.geteuid() == 0 else None  # initdb refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # a socket's path must be short
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [binaries / name, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        run_program("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-k {directory} -p 5432 -c listen_addresses= -c fsync=off -c jit=off"
        run_program("pg_ctl", "-o", options, "-l", f"{directory}/log", "-w", "start")
        try:
            address = {"host": directory, "port": 5432, "user": "test", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                yield connection
        finally:
            run_program("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture
def execute_query(postgres):
    """Load `table` into the database of `dialect`, and return the result of `query`."""

    def fetch_frame(cursor):
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])

    def execute_in_database(dialect, query, table):
        if dialect == "sqlite":
            with closing(sqlite3.connect(":memory:")) as connection:
                table.to_sql(TABLE_NAME, connection, index=False)
                return fetch_frame(connection.execute(query))
        if dialect == "duckdb":
            with duckdb.connect(config={"threads": 1}) as connection:
                connection.from_df(table).create(f'"{TABLE_NAME}"')
                return fetch_frame(connection.execute(query))
        columns = ", ".join(
            f"{exp.to_identifier(name, quoted=True).sql()} {POSTGRES_TYPES.get(dtype.kind, 'text')}"
            for name, dtype in table.dtypes.items()
        )
        postgres.execute(f'DROP TABLE IF EXISTS "{TABLE_NAME}"')
        postgres.execute(f'CREATE TABLE "{TABLE_NAME}" ({columns})')
        with postgres.cursor().copy(f'COPY "{TABLE_NAME}" FROM STDIN') as copy:
            for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
                copy.write_row(row)
        return fetch_frame(postgres.execute(query))

    return execute_in_database


@pytest.fixture
def assert_matches_rank(execute_query):
    """Assert that each database gives every row the action of `rank`, and return those actions.
    With `compares_scores`, the scores must agree too."""

    def assert_matches(report, table, *, compares_scores=False, **options):
        expected = report.rank(table, **options).sort_values("row")
        assert expected.act.nunique() > 1
        for dialect in ("sqlite", "duckdb", "postgres"):
            query = report.to_sql(TABLE_NAME, dialect=dialect, **options)
            if compares_scores:  # the last condition that mentions NULL is that on the score
                score = query[query.rindex("WHEN", 0, query.rindex(" IS NULL")) :].split()[1]
                query = query.replace(' AS "act"', f' AS "act", {score} AS score')
            actual = execute_query(dialect, query, table).set_index("id").loc[expected.id]
            assert actual.act.tolist() == expected.act.tolist(), dialect
            if compares_scores:
                np.testing.assert_allclose(actual.score, expected.score, rtol=0, atol=1e-12)
        return expected.act

    return assert_matches


@pytest.fixture
def assert_parses_in_warehouses():
    def assert_parses(report):
        for dialect, name in {"bigquery": 0, "snowflake": 0, "sqlserver": "tsql"}.items():
            query = report.to_sql("sales.cases", dialect=dialect)
            tree = parse_one(query, read=name or dialect)
            assert tree.named_selects == ["id", "act"]
            assert "READ_" not in query and "MATERIALIZED" not in query

    return assert_parses
