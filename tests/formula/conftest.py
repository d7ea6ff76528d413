import numpy as np
import pytest

from ogive.columns import Frame, Labels


@pytest.fixture(scope="session")
def frame():
    rng, n = np.random.default_rng(1), 3000
    columns = {"x": rng.uniform(1, 3, n), "z": rng.normal(size=n), "k": rng.integers(0, 40, n), "a b": rng.random(n)}
    for name, levels in {"g": "abc", "h": "uv", "j": "pq"}.items():
        columns[name] = Labels(rng.integers(0, len(levels), n), list(levels))
    return Frame(columns, range(n))


@pytest.fixture(scope="session")
def scanner():
    def make(frame, size=10**9, frequencies=None):
        blocks = [slice(0, 0), *(slice(start, start + size) for start in range(0, len(frame), size))]
        return lambda fn: (fn(frame.take(b), None if frequencies is None else frequencies[b]) for b in blocks)

    return make
