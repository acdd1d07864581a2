import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_motifs.compiled.elementary import exp, log


@given(st.floats(1e-300, 1e300) | st.floats(2.0**-53, 2))
def test_log_agrees_with_the_c_library(x):
    assert log(x) == pytest.approx(math.log(x), rel=1e-14, abs=5e-16)


@given(st.floats(-700, 700))
def test_exp_agrees_with_the_c_library(x):
    assert exp(x) == pytest.approx(math.exp(x), rel=2e-13, abs=0)
