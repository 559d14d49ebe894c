"""Crystal structures: CIFs, symmetry, formulae and reflections."""
