"""Adding up blocks on threads, and climbing a function. Neither knows what a model is."""
