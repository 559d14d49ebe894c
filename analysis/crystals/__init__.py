"""Crystals behind a G(r): their phase, cell and size, alone or beside clusters."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
