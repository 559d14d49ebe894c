import runpy
from importlib.resources import files

import pytest
from bluesky import RunEngine
from phasewatch.analysis import InputError
from phasewatch.profiles import load_profile, ready_profiles


def written(folder, text, name="beamline.toml"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_ready_profiles_load_and_store_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert {"powder", "solution", "spread", "nsls2-xpd", "ophyd-async"} <= set(ready_profiles())
    for name in ready_profiles():
        assert load_profile(name).store.folder == tmp_path / "phasewatch-results"
    assert load_profile("solution").clusters and not load_profile("powder").clusters


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "común").mkdir()
    (tmp_path / "cifs").mkdir()
    written(tmp_path / "común", 'extends = "powder"\n[detector]\nponi = "a b.poni"', "base.toml")
    text = '\ufeffextends = "común/base.toml"\r\npdf = false\r\n[detector]\r\nmask = "m.npy"\r\n'
    profile = load_profile(written(tmp_path, text + '[phases]\nmodel = "cifs"'))
    assert profile.detector.poni == tmp_path / "común" / "a b.poni"
    assert profile.detector.mask == tmp_path / "m.npy"
    assert profile.store.folder == tmp_path / "phasewatch-results"
    assert str(profile.phases.model) == str(tmp_path / "cifs")
    assert (profile.name, profile.pdf, profile.integration.polarisation) == ("beamline", None, 0.99)


def test_tables_and_run_metadata_are_laid_over_the_profile():
    profile = load_profile("powder", integration={"bins": 10}, changes=False)
    settings = profile.analysis({"phases": False, "clusters": True, "pdf": {"qmax": 18}})
    assert (settings.integration.bins, settings.integration.polarisation) == (10, 0.99)
    assert (settings.phases, settings.changes, settings.pdf.qmax) == (None, None, 18)
    assert settings.clusters and profile.pdf.qmax is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "[integration]\npolarization = 0.9",
            "integration.polarization .* integration.polarisation",
        ),
        ("[integration]\nponi = 'a'", "nearest is detector.poni"),
        ("[detectors.pe1]\npony = 'a'", "detectors.pe1.pony .* detectors.pe1.poni"),
        ("[Phases]", "nearest is phases"),
        ("[integration]\nbins = -3", "integration.bins"),
        ("[pdf\n", "line 1"),
        ("format_version = 2", "upgrade phasewatch"),
        ("extends = 'beamline.toml'", "extends itself"),
        ("[store]\nurl = 'https://a/?api_key=secret'", "store.url"),
        ("[store]\napi_key = 'secret'", "store.api_key"),
        ("a = " + "[" * 5000, "not TOML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_names_the_file_and_the_key(tmp_path, text, said):
    with pytest.raises(InputError, match=f"beamline.toml.*{said}") as caught:
        load_profile(written(tmp_path, text))
    assert "secret" not in str(caught.value)


def test_the_ipython_startup_file(tmp_path, tiled_url, monkeypatch):
    from bluesky.plans import count
    from phasewatch import simulators as sim

    monkeypatch.setenv("PHASEWATCH_PROFILE", str(written(tmp_path, f"store.url = '{tiled_url}'")))
    engine = RunEngine(context_managers=[])
    startup = files("phasewatch.profiles") / "startup" / "90-phasewatch.py"
    with runpy.run_path(str(startup), {"RE": engine})["analysis"] as analysis:
        detector = sim.AreaDetector(lambda q: 1000 / (1 + q), sim.flat_panel(64))
        engine(count([detector]), **detector.metadata)
        assert analysis.last_result().result(120).status == "ok"
