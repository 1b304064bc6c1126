import csv
import gzip
import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moonshape.base.errors import InputError, suggestion
from moonshape.base.sheets import read_csv, write_csv
from moonshape.config.data_keys import ImageColumns
from moonshape.planning.requests import count_rows
from moonshape.tables import reader as tables
from moonshape.tables.attributes import intersect
from moonshape.tables.cell_values import as_numbers, numeric_column
from support import real_data

NAMES = {"path": ["path", "filename"], "label": ["label", "y"]}
CLEAN = {"path": ["a b.png", "é,1.png"], "label": ["1", ""]}


def read(path, **columns):
    return tables.read_table(path, NAMES, list(NAMES), ImageColumns(**columns))


@pytest.mark.parametrize(
    "text",
    [
        'path,label\na b.png,1\n"é,1.png",\n',
        "\ufeffpath;label\r\na b.png;1,0\r\né,1.png;NA\r\n",
        "path|label\na b.png|1.000000000000000000e+00\né,1.png|nan\n",
        "```csv\npath;label\n;-\na\xa0b.png;\uff11\né,1.png;\n```\n",
        "path;label\na b.png;1\né,1.png;\nTotal;\n",
        "sep=;\npath;label;;\na b.png;1;;\né,1.png;;;\n;;;\n",
        " File Name \t Y\xa0\n\na b.png\t1.0\né,1.png\n",
        'Birds, 2024\n\npath, label\na b.png , 1\npath,label\n"é,1.png", \n',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "t.CSV").write_bytes(text.encode())
    assert read(tmp_path / "t.CSV").to_dict("list") == CLEAN


def test_parquet_and_a_workbook_with_a_cover_sheet(tmp_path):
    table = pd.DataFrame({"path": CLEAN["path"], "label": [1, None]}, index=[5, 3])
    table.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["birds"]}).to_excel(book, sheet_name="Cover")
        table.to_excel(book, sheet_name="Data", index=False, startrow=2)
    assert read(tmp_path / "t.parquet").to_dict("list") == CLEAN | {"unnamed": ["5", "3"]}
    assert read(tmp_path / "t.xlsx").to_dict("list") == CLEAN


CELLS = st.text("ab<$=/,;|\t\"'\n é", min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([NAMES, *rows])
    assert list(read(path).itertuples(index=False)) == rows


def test_json_lines_whose_keys_differ(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"path": "a"}\n\n{"label": 1, "path": "b"}\n{"path": "c"}\n')
    assert read(tmp_path / "t.jsonl").to_dict("list") == {"path": list("abc"), "label": ["", "1", ""]}


def test_columns_chooses_over_our_own_names(tmp_path):
    (tmp_path / "t.csv").write_text("path,label,Species\nx,old,new\n")
    assert read(tmp_path / "t.csv", label="species").label.tolist() == ["new"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"path,label\n", "no rows"),
        ("t.csv", b"path;lable\nx;1", "no column is called 'label'.*Did you mean 'lable'"),
        ("t.csv", b"path,label,Label\nx,1,2", "more than one column is called 'Label'"),
        ("t.csv", b"path,label\nx,1\nx,y,1", "row 3 has more cells"),
        ("t.csv", b'path,label\nx,"1\ny,2\nz,3\n', "quotation mark"),
        ("t.csv", b'path,label\nx,"1\ny,"2"\nz,3\n', "row 2 has a quotation mark"),
        ("t.csv", b"path,label\nx,1\ny,#REF!", "row 3: 'label' holds the spreadsheet error"),
        (
            "t.csv.gz",
            gzip.compress(b"path,label\n" + b"x,1\n" * 99, mtime=0)[:-9],
            "cannot be read as a table",
        ),
        ("t.jsonl", b'{"path": "x", "label": 1}\n{"path": ', "line 2 is not one whole JSON object"),
        ("t.jsonl", b"", "is empty"),
        ("t.csv", "path,label\né,1".encode("cp1252"), "CSV UTF-8"),
        ("t.xlsx", b"PK", "cannot be read as a table"),
        ("t.parquet", b"PAR1", "cannot be read as a table"),
        ("t.pkl", b"", "a table is a .csv"),
    ],
)
def test_the_cause_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 10)
    (tmp_path / "t.csv").write_text("path,label\n" + "x,1\n" * 11)
    with pytest.raises(InputError, match="limit of 10 rows"):
        read(tmp_path / "t.csv")


def test_too_many_cells_are_refused_in_the_tables_own_terms(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CELLS", 10)
    (tmp_path / "t.csv").write_text("path,label\n" + "x,1\n" * 6)
    with pytest.raises(InputError, match=r"with 2 columns.* 10 cells after 5 rows"):
        read(tmp_path / "t.csv")


def test_rows_keep_their_numbers_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CELLS_AT_ONCE", 4)
    (tmp_path / "t.csv").write_text("Title\npath,label\n" + "".join(f"r{n},1\n\n" for n in range(3, 20, 2)))
    assert read(tmp_path / "t.csv").path.to_dict() == {n: f"r{n}" for n in range(3, 20, 2)}


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.CSV.xz", "t.csv.zip", "t.jsonl", "t.jsonl.gz"])
def test_compressed_text_and_json_lines(tmp_path, name):
    table, path = pd.DataFrame({"path": CLEAN["path"], "label": [1, None]}), tmp_path / name
    table.to_json(path, orient="records", lines=True) if "json" in name else table.to_csv(path, index=False)
    assert read(path).to_dict("list") == CLEAN


def test_zstandard(tmp_path):
    with pa.output_stream(tmp_path / "t.csv.zst") as file:
        file.write(pd.DataFrame(CLEAN).to_csv(index=False).encode())
    assert read(tmp_path / "t.csv.zst").to_dict("list") == CLEAN


def test_lists_and_objects_become_columns(tmp_path):
    rows = [
        {"path": "007", "label": True, "p": [0.25, 0.75], "by": {"cat": 1}, "mixed": 1, "day": "2024-01-02"},
        {"path": "008", "label": False, "p": [1, 0], "by": {"cat": 2}, "mixed": "x", "day": None},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pd.DataFrame(rows).assign(mixed=["1", "x"], image=b"\xff").to_parquet(tmp_path / "t.parquet")
    for name in ("t.jsonl", "t.parquet"):
        assert read(tmp_path / name).to_dict("list") == {
            "path": ["007", "008"],
            "label": ["True", "False"],
            "p_0": ["0.25", "1"],
            "p_1": ["0.75", "0"],
            "by_cat": ["1", "2"],
            "mixed": ["1", "x"],
            "day": ["2024-01-02", ""],
        }


def test_a_cell_may_hold_a_long_document(tmp_path):
    prose = 'She said, "no".\r\n\r\nThen; she left.' * 10_000
    pd.DataFrame({"path": [prose, "x"], "label": 1}).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv").path.tolist() == [prose, "x"]


@pytest.mark.parametrize(("name", "label"), [("reviews.csv.xz", "pair"), ("adult.csv.xz", "income")])
def test_real_tables_read_as_pandas_reads_them(name, label):
    table = tables.read_table(real_data(name), {}, [], ImageColumns(label=label))
    expected = pd.read_csv(real_data(name), dtype=str, na_filter=False)
    assert (
        table.to_numpy().tolist()
        == expected.map(lambda text: text.strip().replace("\xa0", " ")).to_numpy().tolist()
    )


def test_one_name_in_two_unicode_forms_is_one_name(tmp_path):
    (tmp_path / "t.csv").write_text("path,label\nx,caf\xe9\ny,cafe\u0301\n", encoding="utf-8")
    assert read(tmp_path / "t.csv").label.tolist() == ["caf\xe9"] * 2


@pytest.mark.parametrize(
    ("header", "cells", "is_value"),
    [
        ("region", "EU NA APAC", True),
        ("region", "Europe NA ", True),
        ("region", "Europe NA Asia", False),
        ("sex", "M NA F", False),
        ("smoker", "TRUE NA FALSE", False),
        ("age", "31 NA ", False),
    ],
)
def test_na_is_a_value_where_its_column_shows_that(tmp_path, header, cells, is_value):
    (tmp_path / "t.csv").write_text(
        f"path,label,{header}\n" + "".join(f"x,1,{c}\n" for c in cells.split(" "))
    )
    assert read(tmp_path / "t.csv")[header].iloc[1] == "NA" * is_value


@pytest.mark.parametrize(("split", "label"), [("train", "NA"), ("test", "")])
def test_na_is_a_label_only_where_it_trains(tmp_path, split, label):
    (tmp_path / "t.csv").write_text(f"path,label,split\nx,EU,train\ny,NA,{split}\n")
    assert read(tmp_path / "t.csv").label.tolist() == ["EU", label]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("0.5 -1e-3 12", [0.5, -0.001, 12]),
        ("0,5 1,234 \N{MINUS SIGN}2", [0.5, 1.234, -2]),
        ("1,013.01 305.08 2,000", [1013.01, 305.08, 2000]),
        ("1.013,01 305,08", [1013.01, 305.08]),
        ("1\u202f200,5 25,56", [1200.5, 25.56]),
        ("12% 0.3 ?", [0.12, 0.3, np.nan]),
        ("1,234 2,500", None),
        ("1 2 many", None),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    found = numeric_column(pd.Series(cells.split(" ")))
    np.testing.assert_equal(None if found is None else found.tolist(), numbers)


def test_a_comma_is_decimal_where_no_number_reaches_a_thousand():
    assert as_numbers(pd.Series(["81,500", "9,250"]), below_thousand=True).tolist() == [81.5, 9.25]


def joined(is_list=True, **columns):
    columns = {name: pd.Series(values).astype(str) for name, values in columns.items()}
    return intersect(columns, np.ones(len(next(iter(columns.values()))), bool), is_list)


PARTS = st.lists(st.sampled_from(["a", "&", " & ", '"', "1", "x "]), min_size=1, max_size=3).map("".join)


@given(st.lists(st.tuples(PARTS, PARTS), min_size=1, max_size=10, unique=True))
def test_different_values_never_share_an_intersection(pairs):
    pairs = list({*pairs, ("a & a", "a"), ("a", "a & a")})
    assert joined(x=[x for x, _ in pairs], y=[y for _, y in pairs]).joint.nunique() == len(pairs)


def test_an_intersection_reads_well_and_is_blank_where_a_part_is():
    joint, each = joined(site=["north", "south", "north"], smoker=["1", "0", ""])
    assert joint.tolist() == ["north & smoker 1", "south & smoker 0", ""]
    assert each["smoker"].tolist() == ["1", "0", ""]


def test_a_quantity_is_cut_into_ranges():
    age = np.arange(20, 60)
    expected = pd.cut(age, [0, 29, 39, 49, 99], labels=["under 30", "30 to 39", "40 to 49", "50 and over"])
    assert joined(is_list=False, age=age).joint.tolist() == expected.tolist()
    assert joined(bmi=age / 10 + 0.01).joint[15] == "3 to under 4"
    assert joined(gain=[0] * 90 + [*range(5, 25)]).joint.unique().tolist() == ["under 5", "5 and over"]
    assert joined(year=age + 1960).joint.value_counts().tolist() == [10] * 4


def test_a_word_among_quantities_is_named():
    with pytest.raises(InputError, match="row 40: 'age' is 'about 20'"):
        joined(age=[*range(20, 60), "about 20"])


@pytest.mark.parametrize(("name", "is_list"), [("clinic", False), ("clinic_id", True)])
def test_numbers_that_name_things_stay(name, is_list):
    assert joined(is_list, **{name: range(100, 130)}).joint.nunique() == 30


@pytest.mark.parametrize(
    ("typed", "choices", "offered"),
    [
        ("lable", "label table split", "label"),
        ("otu", "in out", "out"),
        ("minorty", "majority minority", "minority"),
        ("attribute", "label path", None),
        ("minority_accuracy", "majority_accuracy model", None),
        ("male", "female other", None),
        ("non-smoker", "smoker", None),
        ("test_shares", "train_shares", None),
        ("site3", "site1 site2", None),
    ],
)
def test_a_suggestion_is_a_likely_slip_and_never_an_opposite(typed, choices, offered):
    assert suggestion(typed, choices.split()) == (f"Did you mean '{offered}'?" if offered else "")


def test_a_column_that_has_a_use_is_not_suggested(tmp_path):
    (tmp_path / "t.csv").write_text("path,label\nx,1\n")
    with pytest.raises(InputError, match=r"'labels' among 'path', 'label'. Name yours"):
        read(tmp_path / "t.csv", attribute="labels")


@given(st.lists(st.text("a=+-'\r\n\t\",1 ", min_size=1), min_size=1, max_size=5))
def test_text_stays_text_through_our_own_csv(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "ours.csv"
    table = pd.DataFrame({"name": names, f"cell:{names[0]}": 0.5, "none": np.nan})
    write_csv(path, table)
    pd.testing.assert_frame_equal(read_csv(path, text=["name"]), table)


def test_planning_does_not_load_a_table_past_the_limit(tmp_path):
    (tmp_path / "t.csv").write_text("x,1\n" * 3 * tables.MAX_ROWS)
    tracemalloc.start()
    rows, peak = count_rows(tmp_path / "t.csv"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows, peak < 1e6) == (tables.MAX_ROWS, True)
