import gzip
import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srfgp.support import text_table
from srfgp.support.tables import open_table

CLEAN = [[1.5, -2000.25], [3.0, 4.0]]


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def read(folder, text, names=("a", "b"), times=()):
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with open_table(path, names) as table:
        blocks = list(table.blocks([table.column(n) for n in names], [table.column(n) for n in times]))
    return np.vstack([block.values for block in blocks]), np.hstack([block.lines for block in blocks])


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,-2000.25\n3,4",
        "\ufeff# A, B\r\n1.5, -2000.25\r\n3, 4\r\n",
        "a,b\r1.5,-2000.25\r3,4\r",
        "sep=;\na;b\n1,5;-2000,25\n3;4\n",
        "a;b\n1,5;-2.000,25\n3;4\n",
        "a\tb\n1,5\t−2 000,25\n3\t4\n",
        'a,b\n1.5,"-2,000.25"\n3,4\n',
        '"# a","b"\n"1,5","-2000,25"\n"3","4"\n',
        "# a  b\n 1.5  -2000.25\n 3 4 \n",
        "Run a, by night,,\n2024,,\n,,\nnote,b (m),A [s]\n,m,s\nx,-2000.25,1.5\n,,\n\ny,4,3\n,,\n",
        'a,b,note\n1.5,-2000.25,"two\nlines, 7,8"\n# 5,6,7\na,b,note\n3,4,\n',
        "a,b\n1.5,-2000.25,\n3,4,\n",
        "a,b,note\n1.5,-2000.25\n3,4,wet\n",
        'note,a,b\n"two\nlines",1.5,-2000.25\n,3,4\n\n',
        'n, a, b\n"x, y", "1.5", -2000.25\n"z", 3, 4\n',
        "n,a,b\n1,1.5,-2000.25\n#2,5,6\n,,\n3,3,4\n",
        "a [m] n [-] b [m/s]\n1.5 7 -2000.25\n3 7 4\n",
        "[names]\na b\n\n[data]\n+001.50 -2000.25 \n+003.00 +0004.00 \n",
        gzip.compress(b"a,b\n1.5,-2000.25\n3,4\n", mtime=0),
        "Nürburg\na,b\n1.5,-2000.25\n3,4\n".encode("cp1252"),
    ],
)
@pytest.mark.parametrize("block", [1 << 19, 24])
def test_spellings_of_one_table(tmp_path, monkeypatch, text, block):
    monkeypatch.setattr(text_table, "BLOCK_CHARACTERS", block)
    monkeypatch.setattr(text_table, "HEADER_LINES", 4)
    assert read(tmp_path, text)[0].tolist() == CLEAN


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False)] * 2), min_size=1), st.sampled_from([",.", ";,", "\t."])
)
def test_any_floats_come_back_exactly(tmp_path_factory, rows, marks):
    body = "".join(f"{a:.17e}{marks[0]}{b:.17e}\n".replace(".", marks[1]) for a, b in rows)
    values, lines = read(tmp_path_factory.mktemp("table"), f"a{marks[0]}b\n{body}")
    assert values.tolist() == [list(row) for row in rows]
    assert lines.tolist() == list(range(2, len(rows) + 2))


def test_missing_cells_are_nan_and_lines_are_counted(tmp_path):
    values, lines = read(tmp_path, "title\na,b\n1,\n\n#N/A,2\n3,4\n")
    np.testing.assert_array_equal(values, [[1, np.nan], [np.nan, 2], [3, 4]])
    assert lines.tolist() == [3, 5, 6]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2023-08-15T23:59:59.75Z", "2023-08-16T02:00:00.25+02:00"),
        ("01.02.2023 23:59:59,75", "02.02.2023 00:00:00,25"),
        ("8/15/2023 12:59:59.75 PM", "8/15/2023 1:00:00.25 PM"),
        ("9:59:59.75", "10:00:00.25"),
        ("04:59.75", "05:00.25"),
    ],
)
def test_times_become_seconds(tmp_path, first, second):
    values, _ = read(tmp_path, f"a;b\n{first};1\n{second};2\n", times=["a"])
    assert values[1, 0] - values[0, 0] == 0.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("title\na,speed\n1,2\n", "no column 'b'; its columns are a, speed"),
        ("A long title of words\nx;y\n1;2\n", "its columns are x, y"),
        ("1,2\n3,4\n", "no header row"),
        ("a,b,b\n1,2,3\n", r"write b#1 for b \(column 2\), b#2"),
        ("a,b\n1.5,2\n3,fast\n", "line 3, column b: 'fast' is not a number"),
        ("a,b\n1,5,2,5\n", "line 2: 4 cells under 2 columns"),
        ("a;b\n1,5;2\n1.5;2\n", "line 3.*decimal point"),
        ("a\tb\n1,500\t2\n", "decimals or thousands"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ('a,b\n"1,2\n3,4\n', "line 2: a quote is not closed"),
        (b"PK\x03\x04\x14\0\0\0", r"^\S+ is in an unsupported format[^\n]{,100}$"),
        ('<?xml version="1.0"?>\n<gpx>\n', "unsupported format"),
        ('[\n {"x": 1, "y": 2}\n]', "unsupported format"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-9], "truncated"),
        (parquet(a=[1], b=[2])[:-20], "truncated"),
        (parquet(a=[1, 2], b=["3", "x"]), "line 2, column b: 'x' is not a number"),
        (parquet(a=[1], b=[[2, 3]]), "column b: a list.* is not a number"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("rows", [3, 300, 30_000])
@pytest.mark.parametrize("later", ["ok", '"spin', '"wet, cold"'])
def test_an_unclosed_quote_is_refused_at_its_line(tmp_path, rows, later):
    text = 'a,b,note\n1,2,ok\n1,2,"cone hit\n' + "1,2,ok\n" * rows + f"1,2,{later}\n1,2,ok\n"
    with pytest.raises(ValueError, match="line 3: a quote is not closed"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "usual", "odd", "expected"),
    [
        ("a,b,c,note", "1,2,3,ok", "1,3,ok", [np.nan, np.nan]),
        ("a,b,c", "1,2,3", "1,3", [np.nan, np.nan]),
        ("a,b,c,note", "1,2,3,ok", "4,5,6", [4, 5]),
        ("a,b,c,gps", "1,2,3\n1,2,3,4", "4,5,6", [4, 5]),
        ("a,b,c,gps", "1,2,3\n1,2,3,4", "4,6", [np.nan, np.nan]),
    ],
)
def test_a_short_row_counts_only_if_no_cell_can_have_shifted(tmp_path, header, usual, odd, expected):
    values, _ = read(tmp_path, "\n".join([header, odd, *[usual] * 20]))
    np.testing.assert_array_equal(values, [expected] + [[1, 2]] * (len(values) - 1))


def test_either_of_two_columns_with_one_name_can_be_chosen(tmp_path):
    twins = pa.table([[1], [2], [3]], names=["v", "v2", "v"])
    pyarrow.parquet.write_table(twins, file := io.BytesIO())
    for text in ("title\nv,v2,v\n1,2,3\n", file.getvalue()):
        assert read(tmp_path, text, ["v#2", "v#1"])[0].tolist() == [[3, 1]]


def test_a_plain_table_needs_neither_pandas_nor_arrows_kernels(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2.5\n")
    code = f"""
import sys
from srfgp.support.tables import open_table
assert "pyarrow" not in sys.modules
with open_table({str(tmp_path / "t.csv")!r}, "ab") as table:
    assert next(table.blocks([0, 1])).values.tolist() == [[1, 2.5]]
assert not {{"pandas", "pyarrow.compute"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
