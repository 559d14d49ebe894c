import datetime
import json
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phasewatch.analysis import InputError
from phasewatch.storage import (
    Commit,
    Document,
    Fetch,
    JournalEntry,
    Record,
    Row,
    open_journal,
    pack,
    plain,
    unpack,
)

FRAME = np.ones((600, 600))
ODD = st.sampled_from(
    [
        np.datetime64("2026-03-01T10:00"),
        np.timedelta64(3, "s"),
        np.complex128(1j),
        np.array([1j, 2]),
        np.longdouble(1),
        datetime.date(2026, 3, 1),
        os.fsdecode(b"caf\xe9.cif"),
        "\ud800\0",
        2**80,
        float("nan"),
        b"\xff",
        object(),
    ]
)
KEYS = st.text(max_size=3) | st.sampled_from([(0, 1), 5, None, "\ud800", frozenset([1])])
METADATA = st.recursive(ODD, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


def fill(journal, run="run"):
    items = [Document("event", {"frame": FRAME}), Record(run, "notes", {"a": 1}), Fetch("x")]
    journal.append([JournalEntry(n, 0.0, item) for n, item in enumerate(items, 1)])
    journal.commit(Commit(rows=[Row(run, "primary", 0, {})], notes={("dark", run): 1}))
    return journal


@given(METADATA)
def test_any_metadata_is_journalled_and_becomes_json_and_spares_its_neighbours(value):
    doc = unpack(pack({"odd": value, "data": {"odd": value, "frame": FRAME[:2, :2]}}))
    assert doc["data"]["frame"].sum() == 4
    assert "\\u0000" not in json.dumps(plain(doc), allow_nan=False, ensure_ascii=False)
    json.dumps(plain(doc), ensure_ascii=False).encode()


def test_a_file_name_that_is_not_utf8_still_names_its_file():
    name = os.fsdecode(b"caf\xe9.tiff")
    looped = {"path": name}
    looped["self"] = looped
    assert unpack(pack({"path": name}))["path"] == unpack(pack(looped))["path"] == name


def test_each_process_has_its_own_journal_and_a_restart_takes_over_all(tmp_path):
    first = fill(open_journal(tmp_path, "a"), "one")
    second = open_journal(tmp_path, "a")
    assert not second.entries(0, 10)
    fill(second, "two").close()
    first.close()
    with closing(open_journal(tmp_path, "a")) as again:
        items = [entry.item for entry in again.entries(0, 10)]
        assert [type(item) for item in items] == [Document, Record, Fetch] * 2
        assert items[0].doc["frame"].sum() == items[3].doc["frame"].sum() == FRAME.size
        assert again.unstored() == {"one": 1, "two": 1}
        assert again.note("dark", "one") == again.note("dark", "two") == 1
        again.commit(Commit(spent=[1, 4]))
        assert len(again.entries(0, 10)) == 4
    assert len(list(tmp_path.iterdir())) == 1 and not list(tmp_path.rglob("*.msgpack"))


@pytest.mark.parametrize("other", [("b", ""), ("a", "label")])
def test_another_profiles_backlog_is_named_and_left(tmp_path, caplog, other):
    theirs = fill(open_journal(tmp_path, *other))
    theirs.close()
    with closing(open_journal(tmp_path, "a")) as ours:
        assert not ours.unstored() and str(theirs.folder) in caplog.text
    with closing(open_journal(tmp_path, *other)) as again:
        assert again.unstored() == {"run": 1}


@pytest.mark.parametrize("damage", ["cut", "header", "page"])
def test_a_damaged_journal_is_set_aside_and_named(tmp_path, caplog, damage):
    fill(open_journal(tmp_path, "a")).close()
    (path,) = tmp_path.glob("*/journal.sqlite")
    data = path.read_bytes()
    middle = 3 * 16384
    damaged = {
        "cut": data[: len(data) // 2],
        "header": bytes(100) + data[100:],
        "page": data[:middle] + bytes(16384) + data[middle + 16384 :],
    }
    path.write_bytes(damaged[damage])
    with closing(open_journal(tmp_path, "a")) as journal:
        assert fill(journal).unstored() == {"run": 1}
    (aside,) = tmp_path.glob("damaged-*")
    assert str(aside) in caplog.text and list(aside.glob("*.msgpack"))


def test_a_newer_journal_is_refused(tmp_path):
    open_journal(tmp_path, "a").close()
    with closing(sqlite3.connect(*tmp_path.glob("*/journal.sqlite"))) as db:
        db.execute("PRAGMA user_version=2")
    with pytest.raises(InputError, match="upgrade phasewatch"):
        open_journal(tmp_path, "a")
