"""Large libraries of phases, from folders and archives of CIFs or from the open databases."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
