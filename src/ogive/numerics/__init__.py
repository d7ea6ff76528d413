"""Mathematics that knows nothing of data or models."""
