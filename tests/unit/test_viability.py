import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtempo_models.analysis.viability import dead_on_arrival, death_elapsed_h

TIME = np.arange(0, 48, 0.25)


@given(st.floats(0.1, 2), st.integers(2, len(TIME) - 3), st.floats(2, 4))
def test_death_is_placed_at_the_jump_whatever_the_contrast(contrast, frame, jump):
    opacity = contrast * np.where(np.arange(len(TIME)) >= frame, jump, 1)
    assert death_elapsed_h(elapsed_h=TIME, opacity=opacity) == TIME[frame]


@pytest.mark.parametrize(
    "opacity",
    [
        pytest.param(np.interp(TIME, [24, 48], [0.3, 0.9]), id="pigment"),
        pytest.param(np.where((TIME > 10) & (TIME < 12), 1.0, 0.3), id="passing bubble"),
        pytest.param(np.where((TIME > 10) & (TIME < 12), 0.1, 0.3), id="lost focus"),
        pytest.param(np.where(TIME[-1] == TIME, 1.0, 0.3), id="dark last frame"),
        pytest.param(np.where(TIME == 0, 0.05, 0.3), id="washed-out first frame"),
    ],
)
def test_other_darkening_is_not_death(opacity):
    assert death_elapsed_h(elapsed_h=TIME, opacity=opacity) is None


def test_embryos_dead_from_the_start_stand_out_but_a_darker_well_does_not():
    opacity = pd.Series([0.3, 0.32, 0.9, 1.0, 0.6, 0.62, 0.65, 0.3, 0.3, 0.3, 0.3, 0.3, 0.95])
    dead = dead_on_arrival(first_opacity=opacity, field=pd.Series(list("aaaabbbcdefgh")))
    assert dead[dead].index.tolist() == [2, 3, 12]
