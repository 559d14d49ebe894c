from ._node import Node as Node
from ._node import TiledError as TiledError
from ._store import Store as Store
from ._store import open_store as open_store
from ._store import results_of as results_of
from ._writer import NotStored as NotStored
from ._writer import RunWriter as RunWriter
