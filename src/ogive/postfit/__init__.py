"""The questions that are asked of a fit, each written once for all families."""
