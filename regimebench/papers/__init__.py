"""Reproduces the three papers: one module each, and the report that they fill."""
