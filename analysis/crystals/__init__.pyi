from ._finder import CrystalFinder as CrystalFinder
from ._results import CrystalResult as CrystalResult
from ._results import FoundCrystal as FoundCrystal
from ._series import CrystalSeries as CrystalSeries
from ._settings import CrystalSettings as CrystalSettings
from ._simulate import cut_sphere as cut_sphere
from ._simulate import simulate_sphere as simulate_sphere
from ._step import CrystalStep as CrystalStep
