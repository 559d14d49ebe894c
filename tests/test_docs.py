"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
from pathlib import Path

import pytest
from phasewatch.profiles import load_profile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    pattern = rf"(<!-- not run -->\n)?```{language}\n(.*?)```"
    return re.findall(pattern, page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for not_run, source in blocks(page, "python"):
        code = compile(source, str(page), "exec")
        if not not_run:
            exec(code, names)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_profile_examples(page, tmp_path):
    for _, source in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(source)
        assert load_profile(tmp_path / "example.toml").name


def test_links():
    links = (
        (p, link) for p in PAGES for link in re.findall(r"\]\((?!http|#)([^)#]+)", p.read_text())
    )
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text() == made, "run `make reference`"
