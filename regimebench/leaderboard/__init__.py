"""Ranks results, shows them, and holds the published ones."""
