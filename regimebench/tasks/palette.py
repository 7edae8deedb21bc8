"""The colours of every figure, from Okabe and Ito's colour-blind-safe palette."""

MODEL, TRUTH, ACCENT, GREEN = "#0072B2", "#999999", "#D55E00", "#009E73"
INK = "#555555"
