"""Folds and Hopf points of ODEs, from their equations or from samples alone."""
