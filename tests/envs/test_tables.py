import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srfgp.support import text_table
from srfgp.support.tables import open_table

CLEAN = [[1.5, -2000.25], [3.0, 4.0]]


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
    values, lines = read(tmp_path, "title\na,b\n1,\n\n#N/A,2\n3\n")
    np.testing.assert_array_equal(values, [[1, np.nan], [np.nan, 2], [3, np.nan]])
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
        ("a,b,b\n1,2,3\n", "several columns"),
        ("a,b\n1.5,2\n3,fast\n", "line 3, column b: 'fast' is not a number"),
        ("a,b\n1,5,2,5\n", "line 2: 4 cells under 2 columns"),
        ("a;b\n1,5;2\n1.5;2\n", "line 3.*decimal point"),
        ("a\tb\n1,500\t2\n", "decimals or thousands"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)
