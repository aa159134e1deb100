"""Invariance of the loaded Dataset to the table's serialization."""

import csv
import gzip
import io
import random
import unicodedata

import numpy as np
import pandas as pd
import pytest

FEATURES = ["fecha", "monto", "tasa", "ciudad"]
ROLES = {"label": "Compró", "id": "id", "time": "fecha", "split": "part", "features": FEATURES}


def make_table(seed):
    rng = np.random.default_rng(seed)
    amount = (rng.normal(1500, 1500, 150)).round(2)
    amount[rng.random(150) < 0.1] = np.nan
    return pd.DataFrame(
        {
            "id": [f"{number:03d}" for number in rng.permutation(150)],
            "fecha": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 365, 150), "D"),
            "monto": amount,
            "tasa": rng.integers(1, 9999, 150) / 10_000,
            "ciudad": rng.choice(["Lima", "Huánuco", "NA", "San José, CR", "Ñaña"], 150),
            "Compró": rng.random(150) < 0.4,
            "part": rng.choice(["train", "validation", "test"], 150),
        }
    )


def serialize_random_dialect(table, rng):
    pick = rng.choice
    marks = pick([".,", ".", ",.", ",", ", ", ",\xa0", ".'"])
    money, percent = pick(["{}", "S/ {}", "{} €", "${}"]), pick([None, "%", " %"])
    negative, blank = pick(["-{}", "({})", "{}-"]), pick(["", " ", "N/A", "#N/A", "NA", "-"])
    dates = pick(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
    )
    outcomes = pick([("0", "1"), ("no", "sí"), ("FALSE", "TRUE"), ("0.0", "1.0"), ("N", "S")])

    def format_number(value, digits):
        text = f"{abs(value):,.{digits}f}".translate({ord(","): marks[1:], ord("."): marks[0]})
        return negative.format(text) if value < 0 else text

    def perturb_text(text):
        return pick([text.upper(), f" {text} ", text.lower()]) if rng.random() < 0.1 else text

    rows = [
        [
            row.id,
            row.fecha.strftime(pick([dates] * 9 + ["%Y-%m-%d"])),
            blank if np.isnan(row.monto) else money.format(format_number(row.monto, 2)),
            format_number(row.tasa * 100, 2) + percent if percent else format_number(row.tasa, 4),
            perturb_text(row.ciudad),
            perturb_text(outcomes[row.Compró]),
            perturb_text(row.part),
        ]
        for row in table.itertuples()
    ]
    rows.insert(rng.randrange(150), pick([[], [""] * 7, ["  "]]))
    rows = [[pick([name, f"{name} "]) for name in table.columns], *rows]
    if rng.random() < 0.3:
        rows = [[*row, ""] for row in rows]
    rows = pick([[], [["Ventas, año 2026"], []], [["Exportado:", "2026-12-31"]]]) + rows
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=pick(",;\t|"),
        lineterminator=pick(["\n", "\r\n", "\r"]),
        quoting=pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    encoding = pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    form = "NFD" if encoding == "utf-8" and rng.random() < 0.5 else "NFC"
    content = unicodedata.normalize(form, text.getvalue()).encode(encoding)
    return gzip.compress(content) if rng.random() < 0.2 else content


def assert_dataset_equals(dataset, table):
    assert dataset.total_row_count == dataset.row_count == len(table)
    assert dataset.ids.tolist() == table.id.tolist()
    assert dataset.labels.tolist() == table.Compró.tolist()
    assert (
        dataset.splits.tolist() == table.part.map({"train": 0, "validation": 1, "test": 2}).tolist()
    )
    expected = table[FEATURES].astype({"fecha": "datetime64[us]"})
    cities = ["Huánuco", "Lima", "NA", "Ñaña", "San José, CR"]
    expected["ciudad"] = pd.Categorical(expected.ciudad, cities)
    pd.testing.assert_frame_equal(dataset.features, expected, check_exact=True)


@pytest.mark.parametrize("seed", range(80))
def test_dataset_invariant_to_text_dialect(load_table, seed):
    table = make_table(seed)
    assert_dataset_equals(
        load_table(serialize_random_dialect(table, random.Random(seed)), **ROLES), table
    )


@pytest.mark.parametrize("form", ["xlsx", "parquet", "frame", "objects", "nullable"])
def test_dataset_invariant_to_typed_format(load_table, form):
    table, file = make_table(0), io.BytesIO()
    if form == "xlsx":
        table.to_excel(file, index=False, startrow=2, startcol=1)
    elif form == "parquet":
        table.astype({"tasa": "float32", "ciudad": "category"}).to_parquet(file)
    frames = {"frame": table, "objects": table.astype(object), "nullable": table.convert_dtypes()}
    assert_dataset_equals(load_table(frames.get(form, file.getvalue()), **ROLES), table)


def test_doubles_round_trip_with_decimal_comma(load_table):
    p = np.random.default_rng(0).random(200) ** 9
    table = pd.DataFrame({"p": p, "y": p > np.random.default_rng(1).random(200) ** 9})
    for options in ({}, {"sep": ";", "decimal": ","}, {"decimal": ","}):
        assert load_table(table.to_csv(**options), score="p").scores["p"].tolist() == p.tolist()
