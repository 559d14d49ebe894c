"""Copy this into an IPython profile's startup folder, after the file that makes `RE`.

PHASEWATCH_PROFILE names the profile: a TOML file, or a ready one such as "powder".
"""

import os

from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile

analysis = LiveAnalysis(load_profile(os.environ.get("PHASEWATCH_PROFILE", "powder")))
analysis.start()  # Tiled and the models get ready now, not during the first scan.
RE.subscribe(analysis)  # noqa: F821
