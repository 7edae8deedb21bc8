"""The asv suite: time and peak memory at a small and a large size, and the baselines' errors."""
