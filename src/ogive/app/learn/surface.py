"""Pictures of a two-coefficient log-likelihood. Both rely on its being concave, as a logit's is."""

import numpy as np

from ogive.columns import Array
from ogive.model import Model


def loglik_on(model: Model, points: Array) -> Array:
    """The log-likelihood at points whose last axis holds the intercept and the slope."""
    return np.asarray(model.loglik_at(points.reshape(-1, 2))).reshape(points.shape[:-1])


def contours(model: Model, reach: float, drops: Array) -> Array:
    """Closed rings `[drop, point, coefficient]` on which the log-likelihood is that far below its peak.

    Each ray from the peak meets each ring once. Rings are cut off at `reach` standard errors.
    """
    angles = np.linspace(0, 2 * np.pi, 61)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.cholesky(model.covariance).T
    radii = reach * np.linspace(0, 1, 13) ** 2
    peak = np.asarray(model.coefficients()["estimate"])
    fallen = np.maximum(model.loglik - loglik_on(model, peak + rays[:, None] * radii[:, None]), 0)
    # Near the peak the root of the drop is linear in the radius, so few radii are enough.
    crossings = np.array([np.interp(np.sqrt(drops), np.sqrt(along), radii) for along in fallen])
    return peak + crossings.T[:, :, None] * rays


def profile(model: Model, slopes: Array) -> Array:
    """The log-likelihood at each slope, with the intercept that suits that slope best."""
    best = np.zeros(len(slopes))
    for width in 16 / 3.0 ** np.arange(5):
        intercepts = best[:, None] + width * np.linspace(-1, 1, 7)
        heights = loglik_on(model, np.stack(np.broadcast_arrays(intercepts, slopes[:, None]), axis=-1))
        best = intercepts[np.arange(len(slopes)), heights.argmax(axis=1)]
    return heights.max(axis=1)
