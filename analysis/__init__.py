"""The science. Q is in Å⁻¹ and r in Å throughout."""

import lazy_loader

if __name__ != "phasewatch.analysis":
    # Under another name the kernels would poison numba's cache for the installed package.
    raise ImportError("import this package as phasewatch.analysis")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
