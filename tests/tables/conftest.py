import numpy as np
import pytest

from ogive.tables import SideBySide, Table


@pytest.fixture
def coefficients():
    estimate, error = np.array([-9.2401, 0.013808, np.nan]), np.array([0.9104, 0.00107, np.nan])
    columns = {
        "equation": [None] * 3,
        "term": ["Intercept", "credit_score", "plan[T.Pro]"],
        "estimate": estimate,
        "std_error": error,
        "statistic": estimate / error,
        "p_value": [1e-20, 0.0312, np.nan],
        "conf_low": estimate - 2 * error,
        "conf_high": estimate + 2 * error,
        "problem": [None, None, "omitted as collinear"],
    }
    return Table(columns, "Coefficients", ["Classical standard errors."], level=0.95, headers={"statistic": "z"})


@pytest.fixture
def comparison():
    short = Table({"variable": ["age"], "estimate": [0.0221], "std_error": [0.0031], "p_value": [0.001]})
    long = Table(
        {"variable": ["kids", "age"], "estimate": [-0.11, 0.02], "std_error": [0.06, 0.004], "p_value": [0.07, 0.5]}
    )
    footer = {"nobs": [2000, 1990], "loglik": [None, -972.1234]}
    return SideBySide({"LPM": short, "Logit": long}, ["variable", "outcome"], footer, "Effects", points=True)
