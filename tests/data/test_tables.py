import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moonshape.base.errors import InputError
from moonshape.config.data_keys import ImageColumns
from moonshape.tables import reader as tables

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
    assert read(tmp_path / "t.parquet").to_dict("list") == read(tmp_path / "t.xlsx").to_dict("list") == CLEAN


CELLS = st.text("ab<$=/,;|\t\"'\n é", min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([NAMES, *rows])
    assert list(read(path).itertuples(index=False)) == rows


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
