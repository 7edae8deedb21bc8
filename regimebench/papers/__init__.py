"""Reproduces the three papers: their runs, their figures and a report on each."""
