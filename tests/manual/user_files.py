"""Simulated files under the names that the manual's examples use."""

import shutil
from pathlib import Path

import bluesky.plans as bp
import numpy as np
import tifffile
from phasewatch import simulators as sim
from phasewatch.analysis import Integrator, Pattern
from phasewatch.analysis.clusters import load_bundle, simulate_scattering
from phasewatch.analysis.crystals import simulate_sphere
from phasewatch.analysis.phases import simulate_pattern
from phasewatch.analysis.reduction import compute_pdf
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile
from phasewatch.storage.files import write_pattern, write_pdf

from tests.analysis.phases.cifs import write_oxides
from tests.simulators.recordings import documents, store
from tests.workflows.beamtime import analyse_live

XRDML = """<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/2.1"><xrdMeasurement>
<usedWavelength><kAlpha1>1.5406</kAlpha1></usedWavelength><scan><dataPoints>
<positions axis="2Theta"><startPosition>10</startPosition><endPosition>80</endPosition></positions>
<counts>{}</counts></dataPoints></scan></xrdMeasurement></xrdMeasurements>"""


def write_all(facility):
    """Into the working folder. Raw runs go to the facility's Tiled."""
    for name in ("ramp", "frames", "patterns", "my-structures"):
        Path(name).mkdir()
    _frames()
    _patterns()
    _clusters()
    _runs(facility, _spread())


def _frames():
    panel = sim.flat_panel(1024, 25, 0.15)
    detector = sim.AreaDetector(
        lambda q: 50 + 200 * simulate_pattern(q, {"Ni": 1}, fwhm=0.08), panel
    )
    for name in ("nickel.tiff", "Ni.tiff", "frames/a_1.tiff", "frames/a_2.tiff"):
        tifffile.imwrite(name, detector.camera.expose(1))
    tifffile.imwrite("dark.tiff", dark := detector.camera.expose(1, flux=0))
    write_pattern("kapton.xye", Integrator(panel, dark.shape)(np.full_like(dark, 10)))
    for name in ("geometry.poni", "Ni.poni"):
        panel.save(name)
    for name in ("beamline.toml", "new.toml"):
        Path(name).write_text('extends = "powder"\ndetector.poni = "geometry.poni"')


def _patterns():
    angle = np.linspace(10, 80, 2000)
    q = 4 * np.pi * np.sin(np.radians(angle / 2)) / 1.5406
    counts = np.random.default_rng(0).poisson(100 + 2000 * simulate_pattern(q, {"NiO": 1}))
    Path("scan.xrdml").write_text(XRDML.format(" ".join(map(str, counts))))
    np.savetxt("scan.xy", np.c_[angle, counts])
    for kelvin in (300, 400):
        write_pattern(f"ramp/a_{kelvin}K.xye", Pattern(q, counts.astype(float)))
    write_oxides(Path("my-cifs"), Ni=4.177, Ca=4.81)
    write_oxides(Path("few-cifs"), Ba=5.52)


def _clusters():
    q, clusters = np.linspace(0.5, 22, 1000), load_bundle().clusters
    pdf = compute_pdf(Pattern(q, simulate_scattering(q, {"icsd_110087_0_1.0rscale": 1})), "W12O42")
    for name in ("solution.gr", "ramp/a_300K.gr", "ramp/a_400K.gr"):
        write_pdf(name, pdf)
    ceria = simulate_sphere(q, "CeO2", 24, model="common-powders")
    write_pdf("crystals.gr", compute_pdf(Pattern(q, ceria), "CeO2"))
    for cluster in [c for c in clusters if c.metals == {"W"}][:60:20]:
        molybdate = cluster.to_xyz().replace("\nW ", "\nMo")
        Path("my-structures", f"{cluster.name}.xyz").write_text(molybdate)


def _spread():
    wafer = sim.simulate_wafer(0, 80)
    angle, points = 2 * np.degrees(np.arcsin(wafer.q * 1.5406 / 4 / np.pi)), wafer.points
    arrays = {"intensity": wafer.intensity, "composition": points.composition}
    np.savez("wafer.npz", x=angle, x_unit="two_theta_deg", elements=points.elements, **arrays)
    np.savetxt("patterns.txt", np.vstack([angle, wafer.intensity]))
    np.savetxt("points.txt", points.composition, header=" ".join(points.elements))
    shutil.copy("points.txt", "patterns")
    for number, row in enumerate(wafer.intensity):
        np.savetxt(f"patterns/point_{number}.xy", np.c_[angle, row])
    return wafer


def _runs(facility, wafer):
    furnace = sim.TemperatureController()
    panel = sim.flat_panel(512, 12)
    detector = sim.AreaDetector(sim.ReactingPowder(furnace), panel, folder="raw")

    def heating(name, scan_id):
        about = {"sample_name": name, "sample_composition": name, **detector.metadata}
        return documents(bp.scan([detector], furnace, 500, 700, 3), scan_id=scan_id, **about)

    store(facility, heating("CeO2", 4711))
    spread = documents(sim.ReplayedSpread(wafer).scan(scan_id=17))
    with LiveAnalysis(load_profile("powder", phases=False), table=False) as analysis:
        analyse_live(analysis, [spread])
    with LiveAnalysis(load_profile("powder"), table=False) as analysis:
        analyse_live(analysis, [heating("MnCO3", 1234)])
    shutil.copytree("phasewatch-results", "results")
