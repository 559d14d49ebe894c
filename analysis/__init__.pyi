from ._data import PDF as PDF
from ._data import Pattern as Pattern
from ._errors import InputError as InputError
from ._result import Result as Result
from ._result import Status as Status
from ._settings import Settings as Settings
from .reduction import Integrator as Integrator
from .regions import dissimilarity_matrix as dissimilarity_matrix
