"""The logistic map x → μx(1 − x): chaos, intermittency and a crisis at unseen parameters."""
