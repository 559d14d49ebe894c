"""What is too large is refused in one line, within a cap on memory."""

import resource
import subprocess
import sys
import zipfile

import h5py
import pytest


def unpacks_to_300_mb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("Data0/Profile0.txt", "w") as file,
    ):
        for _ in range(300):
            file.write(bytes(10**6))


def vast_frame(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", (60_000, 60_000), "u4", chunks=(100, 100))


def text(content, times, start=""):
    return lambda path: path.write_text(start + content * times)


@pytest.mark.parametrize(
    ("line", "name", "write", "cause"),
    [
        ("pdf {} --composition Ni", "a.xy", text("1 2\n", 3_000_000), "million rows"),
        ("pdf {} --composition Ni", "a.rasx", unpacks_to_300_mb, "100 MB"),
        ("integrate {0} --poni {0}", "a.h5", vast_frame, "40,000,000 pixels"),
        ("map {0} {0}", "a.csv", text("1,2\n", 3_000_000, "x,y\n"), "100,000 points"),
        ("train clusters {} -o out", "a.xyz", text("W 0 0 0\n", 10**6, "1000000\n\n"), "2,000"),
        ("check {}", "a.toml", text("[", 10**5, "a = "), "not TOML"),
        ("replay {}", "a.jsonl", text("[", 10**6), "Bluesky documents"),
    ],
)
def test_it_is_refused(tmp_path, line, name, write, cause):
    write(tmp_path / name)
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            "from phasewatch.cli import main; main()",
            *line.format(name).split(),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 1
    (error,) = done.stderr.splitlines()
    assert cause in error
