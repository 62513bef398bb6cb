import csv
import datetime
import gzip
import io
import json
import random
import zipfile

import openpyxl
import pytest

from surefoot.errors import InputError
from surefoot.files.rows import read_rows

ROWS = [{"id": "007", "input": "Café?"}, {"id": "b", "input": "two"}]
CSV = "id,input\n007,Café?\nb,two\n"


def read(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [row.values for row in read_rows(path, print)]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *[("t.csv", CSV.encode(encoding)) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")],
        ("t.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("t.csv", "sep=;\r\n" + CSV.replace(",", ";")),
        ("t.csv", CSV.replace(",", "\t").replace("\n", "\r")),
        ("t.csv", CSV.replace(",", ", ")),
        ("t.csv", "My cases,\n\n" + CSV + ",\nTotal,2\nExported on Monday"),
        ("t.csv", f"```csv\n{CSV}```"),
        ("t.csv", "id,input,\n007,Café?,\n\nid,input,\nb,two\n"),
        ("t.json", json.dumps(ROWS)),
        ("t.json", json.dumps({"name": "x", "tags": ["a"], "cases": ROWS})),
        ("t.json", json.dumps({"007": {"input": "Café?"}, "b": {"input": "two"}})),
        ("t.json", "\n".join(map(json.dumps, ROWS))),
        ("t.yaml", "tasks:\n- {id: 007, input: 'Café?'}\n- {id: b, input: two}"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, data):
    assert read(tmp_path, name, data) == ROWS


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("t.csv", CSV + 'c,"open\nd,more\n', "line 4: a quote opens"),
        ("t.csv", CSV + 'c,"open\nd,"more"\n', "line 4: a quote opens"),
        ("t.csv", CSV + "c,one, two\n", "line 4: there are 3 cells"),
        ("t.csv", CSV + "c", "line 4: the last row"),
        ("t.csv", "id,id\n1,2\n", 'two columns named "id"'),
        ("t.csv", CSV.encode("utf-16")[:-1], "line 3: this is not text in utf-16.*`encoding`"),
        ("t.csv", CSV.encode() + bytes(40), "line 4: this is not text"),
        ("t.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        ("t.json", json.dumps(ROWS)[:-9], "cut short"),
        ("t.json", json.dumps({"train": ROWS, "test": ROWS}), "several lists"),
        ("t.json", '{"input": {"0": "a"}, "expected": {"0": "b"}}', "columns, not rows"),
        ("t.xlsx", b"PK\x03\x04 and no more", "cut short"),
    ],
)
def test_what_is_broken_or_ambiguous_is_refused_with_the_cause(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, data)


def test_an_accent_after_a_huge_cell_settles_the_encoding(tmp_path):
    rows = read(tmp_path, "t.csv", f'id,input\n1,"{"x" * 3_000_000}"\n2,café\n'.encode("cp1252"))
    assert (len(rows[0]["input"]), rows[1]["input"]) == (3_000_000, "café")


def test_rows_that_only_look_like_titles_or_totals_are_kept(tmp_path):
    assert len(read(tmp_path, "t.csv", "input,expected\n# Sort a list,\ntotal,3\nlast,\n# Add,\n")) == 4
    assert read(tmp_path, "t.csv", "input\nYes, or no?\nWell, then\n")[0] == {"input": "Yes, or no?"}
    assert read(tmp_path, "t.tsv", 'id\tinput\n1\t"Go" she said\n')[0]["input"] == '"Go" she said'


def test_whatever_the_csv_module_writes_is_read_back(tmp_path):
    for seed in range(300):
        rng = random.Random(seed)
        names = [f"c{n}" for n in range(rng.randint(2, 5))]
        rows = [
            {name: "".join(rng.choices('ab0é,;\t|"\n ', k=rng.randint(0, 6))) for name in names} | {"c0": f"t{n}"}
            for n in range(rng.randint(1, 8))
        ]
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        writer = csv.DictWriter(text := io.StringIO(), names, delimiter=rng.choice(",;\t"), quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)
        assert read(tmp_path, "t.csv", text.getvalue().encode(rng.choice(["utf-8", "utf-16"]))) == rows, seed


def test_workbook_cells_are_read_as_shown_and_a_second_table_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "n", "share", "day", "ok", "bad", "group"])
    book.active.append([7, 42, 0.07, datetime.date(2024, 3, 1), True, "#DIV/0!", "g"])
    book.active.append([8, 0.1 + 0.2])
    book.active["A2"].number_format, book.active["C2"].number_format = "000", "0%"
    book.active.merge_cells("G2:G3")
    book.create_sheet("Notes").append(["Made in March"])
    first, second = read(tmp_path, "t.xlsx", saved(book))
    assert list(first.values()) == ["007", "42", "7%", "2024-03-01", "TRUE", "#DIV/0!", "g"]
    assert (second["n"], second["group"]) == ("0.3", "g")
    book.copy_worksheet(book.active)
    with pytest.raises(InputError, match="several sheets"):
        read(tmp_path, "t.xlsx", saved(book))


def test_a_workbook_past_the_limits_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "far"
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, "t.xlsx", saved(book))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(65 * 2**20))
    with pytest.raises(InputError, match="expands past"):
        read(tmp_path, "t.xlsx", file.getvalue())
