"""The largest inputs that ogive accepts. Each is far above real use, and is checked before memory is taken."""

FORMULA_CHARACTERS = 100_000
FORMULA_DEPTH = 50
TERMS = 5_000
DEGREE = 20
SPLINE_COLUMNS = 500
COEFFICIENTS = 5_000
LEVELS = 5_000
OUTCOMES = 100
MODEL_FILE_BYTES = 1_000_000_000
UPLOAD_BYTES = 500_000_000
WORD_CELLS = 100_000
