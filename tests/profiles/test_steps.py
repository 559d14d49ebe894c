"""Steps that a profile names, and profiles that are edited while in use."""

import os
import pickle

import pytest
from phasewatch.analysis import InputError
from phasewatch.profiles import load_profile

SOURCE = """
from dataclasses import dataclass
from phasewatch.analysis import Column, Step

@dataclass
class Window(Step):
    limits: tuple[float, float] = (1, 2)
    columns = (Column("total"),)
"""


@pytest.fixture
def installed(install_steps):
    install_steps(SOURCE, window="Window", other="Column", gone="Gone")


def test_a_profile_makes_installed_steps_with_their_settings(installed):
    tables = {"window": {"limits": [2, 3]}, "second": {"use": "window"}}
    profile = load_profile("spread", steps=tables)
    first, second = profile.user_steps()
    assert [(step.name, step.limits) for step in (first, second)] == [
        ("window", (2.0, 3.0)),
        ("second", (1, 2)),
    ]
    assert profile.user_steps()[0] is first


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"windwo": {}}, "no step 'windwo' is installed .*window"),
        ({"own": {"use": "os:getcwd"}}, "no step 'os:getcwd' is installed"),
        ({"other": {}}, "is no step"),
        ({"gone": {}}, "cannot be imported"),
        ({"window": {"limit": 1}}, "steps.window.limit is not a setting; its settings are: limits"),
        ({"window": {"limits": ["a", 2]}}, "steps.window.limits: should be a valid number"),
    ],
)
def test_a_step_that_cannot_be_made_is_explained(installed, tables, cause):
    with pytest.raises(InputError, match=cause):
        load_profile("spread", steps=tables).user_steps()


def test_a_runs_metadata_cannot_name_a_step(installed):
    with pytest.raises(InputError, match="steps is not a setting"):
        load_profile("spread").analysis({"steps": {"window": {}}})


def test_a_step_is_adjusted_or_turned_off_over_what_is_extended(installed, tmp_path):
    (tmp_path / "base.toml").write_text("[steps.a]\nuse = 'window'\n[steps.window]")
    (tmp_path / "own.toml").write_text("extends = 'base.toml'\nsteps.a.limits = [4, 5]")
    (step,) = load_profile(tmp_path / "own.toml", steps={"window": False}).user_steps()
    assert (step.name, step.limits) == ("a", (4, 5))


def test_an_edited_profile_is_read_again_with_what_was_laid_over_it(tmp_path, monkeypatch):
    def save(name, text, when):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (when, when))

    monkeypatch.chdir(tmp_path)
    save("base.toml", "[phases]", 1)
    save("own.toml", "extends = 'base.toml'", 1)
    profile = load_profile("own.toml", store={"folder": "here"})
    assert profile.reloaded() is profile
    assert pickle.loads(pickle.dumps(profile)) == profile  # Dask sends it to its workers.
    monkeypatch.chdir(tmp_path.parent)
    save("base.toml", "[phases]\nfilm = tru", 2)
    with pytest.raises(InputError, match="not TOML"):
        profile.reloaded()
    assert profile.reloaded() is profile
    save("base.toml", "", 2)  # as an editor leaves it for a moment
    assert profile.reloaded() is profile
    save("base.toml", "[phases]\nfilm = true\nresolution = 'widths.json'", 3)
    edited = profile.reloaded()
    assert edited.phases.film and edited.store == profile.store
    assert edited.phases.resolution == str(tmp_path / "widths.json")
    assert edited.reloaded() is edited
