"""Charts of fitted models. Python computes every number; a Vega-Lite spec only draws them."""

from ogive.charts.catalogue import KINDS, kinds, plot
from ogive.charts.chart import Chart

__all__ = ["KINDS", "Chart", "kinds", "plot"]
