from ._dataset import read_results as read_results
from ._dataset import to_dataset as to_dataset
from ._find import find_runs as find_runs
from ._find import list_runs as list_runs
from ._find import open_run as open_run
from ._stored import StoredRun as StoredRun
from ._stored import TiledError as TiledError
