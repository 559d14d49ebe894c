"""Whole jobs that join the other packages. One module a job."""
