"""From terms and rows to linear indexes: coding, saved state, and the products of the design matrix."""
