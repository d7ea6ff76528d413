"""When data is read in pieces, and how large they are. Results do not depend on these."""

PIECE_BYTES = 64 << 20
"""About how much memory one piece's numbers take."""

MEMORY_BYTES = 400 << 20
"""Data up to this size is held in memory."""

LONG_FILE_BYTES = 1 << 20
"""Above this size, a CSV file is first tried as a clean one."""

TEXT_GROWTH = 2
"""How much more memory than its file a CSV's cells take."""


def piece_rows(columns: int) -> int:
    return max(1, PIECE_BYTES // (8 * max(columns, 4)))
