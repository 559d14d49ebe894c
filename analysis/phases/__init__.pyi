from ._library import Library as Library
from ._library import load_library as load_library
from ._result import FoundPhase as FoundPhase
from ._result import PhaseResult as PhaseResult
from ._settings import PhaseSettings as PhaseSettings
from ._simulate import simulate_pattern as simulate_pattern
from ._finder import PhaseFinder as PhaseFinder
