"""Pictures of a two-coefficient log-likelihood. Both rely on its being concave, as a logit's is."""

import numpy as np

from ogive.columns import Array
from ogive.model import Model


def loglik_on(model: Model, points: Array) -> Array:
    """The log-likelihood at points whose last axis holds the intercept and the slope."""
    return np.asarray(model.loglik_at(points.reshape(-1, 2))).reshape(points.shape[:-1])


def contours(model: Model, reach: float, drops: Array) -> Array:
    """Rings `[drop, point, coefficient]` on which the log-likelihood is that far below its peak.

    Each ray from the peak meets each ring once. Rings are cut off at `reach` standard errors.
    """
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.cholesky(model.covariance).T
    radii = np.geomspace(0.25, reach, 11)
    peak = np.asarray(model.coefficients()["estimate"])
    fallen = model.loglik - loglik_on(model, peak + rays[:, None] * radii[:, None])
    # The drop grows as a power of the radius, from 2 near the peak to 1 far out, so few radii are enough.
    crossings = np.exp([np.interp(np.log(drops), np.log(along), np.log(radii)) for along in fallen])
    return peak + crossings.T[:, :, None] * rays


def profile(model: Model, slopes: Array) -> Array:
    """The log-likelihood at each slope, with the intercept that suits that slope best."""
    rows, best = np.arange(len(slopes)), np.zeros(len(slopes))
    for spacing in (3, 1, 1 / 3):
        intercepts = best[:, None] + spacing * np.arange(-3, 4)
        heights = loglik_on(model, np.stack(np.broadcast_arrays(intercepts, slopes[:, None]), axis=-1))
        top = heights.argmax(axis=1).clip(1, 5)
        best = intercepts[rows, top]
    left, middle, right = (heights[rows, top + side] for side in (-1, 0, 1))
    # The top of the parabola through the best three.
    return middle + (right - left) ** 2 / np.maximum(8 * (2 * middle - left - right), 1e-9)
