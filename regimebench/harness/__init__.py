"""Loads models, runs them in isolation, and stores the results."""
