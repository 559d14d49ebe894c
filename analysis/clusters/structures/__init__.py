"""Where clusters come from: XYZ files, crystals, and series of metal particles."""
