"""How much of each phase, or of each component, there is at every point."""
