"""Structures to simulated data to bundles."""
