"""Charts of fitted models. Python computes every number; a Vega-Lite spec only draws them."""
