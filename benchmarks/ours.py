"""ogive's side of each workload."""

import json
import subprocess
import sys

import numpy as np

import ogive as og

from .job import answer

REPLICATES = 200


def fitted(job):
    return og.fit(job.formula, job.frame, model=job.model, **job.options)


def estimates(model):
    table = model.coefficients()
    pairs = zip(table["equation"], table["term"], strict=True)
    names = (f"{equation}:{term}" if equation else term for equation, term in pairs)
    return answer(names, table["estimate"], table["std_error"])


def fit(job):
    return lambda: estimates(fitted(job))


def outer_product(job):
    """The fit with errors from the outer product of scores, which is the inverse of the sandwich's meat."""
    model = fitted(job)
    robust = og.fit(job.formula, job.frame, model=job.model, vcov="HC0", **job.options)
    variances = np.diag(model.covariance @ np.linalg.solve(robust.covariance, model.covariance))
    return answer(estimates(model), model.coefficients()["estimate"], np.sqrt(variances))


def effects(job):
    def run():
        table = fitted(job).effects()
        return answer(table["variable"], table["estimate"], table["std_error"])

    return run


def predict(interval):
    def prepare(job):
        model = fitted(job)

        def run():
            table = model.predict(job.frame, interval=interval)
            return {"probability": (table["estimate"], table["std_error"] if interval else None)}

        return run

    return prepare


def evaluate(job):
    model = fitted(job)

    def run():
        table, names = model.evaluate(job.frame), ["auc", "brier", "log_loss", "accuracy"]
        return answer(names, (table[name][0] for name in names))

    return run


def lr_test(job):
    model = fitted(job)
    return lambda: {"statistic": (model.test(job.predictors[:2])["statistic"][0], None)}


def bootstrap(job):
    model = fitted(job)
    return lambda: estimates(model.bootstrap(REPLICATES))


def cross_validate(job):
    model = fitted(job)
    return lambda: {"log_loss": (model.cross_validate(5)["log_loss"].mean(), None)}


def read(job):
    path = job.csv
    return lambda: {"x0": (og.read(path)["x0"].to_numpy(), None)}


def command(job):
    arguments = [sys.executable, "-m", "ogive", "fit", job.csv, job.formula, "--json"]

    def run():
        rows = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)["effects"]
        return {row["variable"]: (row["estimate"], row["std_error"]) for row in rows}

    return run
