"""Tests of a model's assumptions."""

from ogive.postfit.specification.calibration import test_calibration
from ogive.postfit.specification.dispersion import test_dispersion
from ogive.postfit.specification.iia import test_iia
from ogive.postfit.specification.instruments import test_instruments
from ogive.postfit.specification.link import test_link
from ogive.postfit.specification.parallel import test_parallel

__all__ = ["test_calibration", "test_dispersion", "test_iia", "test_instruments", "test_link", "test_parallel"]
