"""From a fit to what the user is told."""
