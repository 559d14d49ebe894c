import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.storage.files import read_table

VALUES = [[10.02, 1838.5], [10.04, -3.0], [10.06, 12000.0]]


def table(folder, text):
    path = folder / "mesure été.txt"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        "10.02 1838.5\n10.04 -3\n10.06 1.2E4",
        "\ufeff10.02,1838.5\r\n10.04,-3\r\n10.06,12000\r\n\x1a",
        "10.02, 1838.5\r10.04, −3\r10.06, 12000\r",
        "10,02;1838,5\n10,04;-3\n10,06;12000\n;\n;\n",
        "10,02\t1838,5\n\n10,04\t-3\n10,06\t1,2e4\n",
        "  10,02   1838,5\n  10,04   -3\n  10,06   12000\n",
        '"10,02","1838,5"\n"10,04","-3"\n"10,06","12000"\n',
        '10.02,"1,838.5"\n10.04,-3\n10.06,"12,000"\n',
        "10,02;1.838,5\n10,04;-3\n10,06;12.000\n",
        "10,02;1 838,5\n10,04;-3\n10,06;12\u00a0000\n",
        "Run 7\n2024\n\nx y\n10.02\t1838.5\n# pause\n10.04 \t -3 # odd\n10.06 12000\nEnd\n",
        ",10.02,1838.5,\n,10.04,-3,\n,10.06,12000,\n",
        'x,note,y\n10.02,"a, b",1838.5\n10.04,,-3\n10.06,c,12000\n',
        "0,1\n10.02,1838.5\n10.04,-3\n10.06,12000\n",
        "１０.０２ 1838.5\n10.04 -3\n10.06 12000",
        b"Temp\xe9rature 25\xb0\n10.02 1838.5\n10.04 -3\n10.06 12000",
    ],
)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, text):
    np.testing.assert_array_equal(table(tmp_path, text).values, VALUES)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("My title\nFe\tGa", ("Fe", "Ga")),
        ("# Q (1/A)  I (a.u.)", ("Q (1/A)", "I (a.u.)")),
        ("Q\tI\n1/nm\tcounts", ("Q 1/nm", "I counts")),
        ("three word title", ()),
    ],
)
def test_columns_are_named_by_the_header(tmp_path, header, names):
    assert table(tmp_path, header + "\n1.5\t2\n2.5\t3\n").names == names


@pytest.mark.parametrize("missing", ["", "nan", "n/a", "#N/A", "#DIV/0!"])
def test_a_missing_cell_is_nan(tmp_path, missing):
    values = table(tmp_path, f"x,y\n1.5,3\n2.5,{missing}\n3.5,4\n").values
    np.testing.assert_array_equal(values, [[1.5, 3], [2.5, np.nan], [3.5, 4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("1.5 2\n2.5 3\noops\n3.5 4\n", "line 3"),
        ("x,y\nabout 1.5,2\n2.5,3\n3.5,4\n", "line 2"),
        ("1.5 2\n2.5 3\n3.5 4\n4.", "cut short"),
        ("1,5;2.5\n2,5;3.5\n", "decimal mark"),
        ("1.5 2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_damaged_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table(tmp_path, text)


@given(st.text("0123456789.,;\t \n\"#e-+na'|x", max_size=80))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    with contextlib.suppress(InputError):
        assert table(tmp_path_factory.getbasetemp(), text).values.ndim == 2
