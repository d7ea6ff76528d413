"""Hosmer and Lemeshow's test that predicted rates match observed ones."""

from typing import Any

import numpy as np

from ogive.errors import OptionError
from ogive.fitting.fit import Fit
from ogive.postfit.decisions import require_binary
from ogive.postfit.hypotheses import Test, tests_table
from ogive.postfit.residuals import calibration
from ogive.tables import Table


def test_calibration(fit: Fit, data: Any, bins: int) -> Table:
    require_binary(fit, "The calibration test")
    table = calibration(fit, data, bins, 0.95)
    nobs, predicted, observed = (np.asarray(table[name]) for name in ("nobs", "predicted", "observed"))
    df = len(nobs) - 2 * (data is None)
    if df < 1 or not ((predicted > 0) & (predicted < 1)).all():
        raise OptionError("The calibration test needs three bins or more, each with a mean prediction between 0 and 1.")
    statistic = float(nobs @ ((observed - predicted) ** 2 / (predicted * (1 - predicted))))
    notes = ["A small p-value suggests that predicted and observed rates differ; calibration() shows where."]
    if {"weights", "cluster"} & fit.request.options.keys():
        notes.append("This test treats rows as independent and equally weighted, so its p-value is rough here.")
    found = Test.chi_squared(f"calibration in {len(nobs)} bins", "hosmer-lemeshow", statistic, df)
    return tests_table([found], "Calibration test", notes)
