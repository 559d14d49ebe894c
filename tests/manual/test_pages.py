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
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"\W+", "-", text) for text in headings], page.name


@pytest.mark.parametrize("name", ["reference", "api"])
def test_the_generated_pages_are_current(name):
    made = runpy.run_path(str(ROOT / "docs" / f"make_{name}.py"))[name]()
    assert (ROOT / "docs" / f"{name}.md").read_text() == made, "run `make reference`"
