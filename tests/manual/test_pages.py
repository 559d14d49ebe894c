"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy

import pytest
from phasewatch.profiles import load_profile

from tests.manual.pages import PAGES, ROOT, blocks


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for needs, source in blocks(page, "python"):
        code = compile(source, str(page), "exec")
        if not needs:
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
