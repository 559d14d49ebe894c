"""All that leans on Tiled's internals or its HTTP interface. Each module says why it must."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
