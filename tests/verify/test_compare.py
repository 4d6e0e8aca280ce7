import numpy as np
import pytest

from torch2ms.verify.compare import measure, relation
from torch2ms.verify.draws import Draws, dropout_mask
from torch2ms.verify.settings import differing_settings

VALUES = np.random.default_rng(0).standard_normal((4, 5, 6)).astype(np.float32)


@pytest.mark.parametrize("scale", [1e-25, 1.0, 1e6])
def test_errors_are_relative(scale):
    values = VALUES * np.float32(scale)
    assert measure(values, values * np.float32(1 + 1e-6), 1e-5).agrees
    assert measure(values, values * np.float32(1.001), 1e-5).error == pytest.approx(1e-3, rel=1e-2)


@pytest.mark.parametrize("extreme", [np.nan, np.inf, -np.inf, -1e9])
def test_extreme_values_must_match_and_hide_nothing(extreme):
    masked = np.where(VALUES > 1, np.float32(extreme), VALUES)
    assert measure(masked, masked.copy(), 1e-5).agrees
    assert not measure(masked, masked + np.float32(0.01), 1e-5).agrees
    assert not measure(masked, VALUES, 1e-5).agrees and not measure(VALUES, masked, 1e-5).agrees


def test_one_wrong_integer_is_a_difference():
    labels = np.arange(10**6)
    assert measure(labels, labels.astype(np.int32), 1e-5).agrees
    assert not measure(labels, np.where(labels == 7, 8, labels), 1e-5).agrees


def test_other_layouts_agree_and_other_sizes_do_not():
    assert measure(VALUES, VALUES.transpose(1, 0, 2), 0).agrees and measure(VALUES, VALUES.reshape(20, 6), 0).agrees
    assert "(3, 5, 6)" in relation(measure(VALUES, VALUES[:3], 1e-5))


def test_the_values_tell_a_factor_and_an_offset():
    assert "255 times the original's." in relation(measure(VALUES, VALUES * 255, 1e-5))
    assert "2 times the original's, plus 0.5" in relation(measure(VALUES, VALUES * 2 + 0.5, 1e-5))


def test_draws_do_not_depend_on_other_draws_and_have_their_distributions():
    first, second = Draws(lambda *_: None), Draws(lambda *_: None)
    second.normal((3,)), second.uniform((2, 2))
    assert np.array_equal(first.normal((2, 2)).ravel(), second.normal((4,)))
    chosen = first.choices(np.tile([0.1, 0.0, 0.9], (4000, 1)), 1, True)
    assert np.bincount(chosen.ravel()) / 4000 == pytest.approx([0.1, 0, 0.9], abs=0.02)
    assert (dropout_mask((100, 100), 0.3) == 0).mean() == pytest.approx(0.3, abs=0.02)


def test_settings_are_compared_across_spellings():
    theirs = {"stride": [2], "padding": [1], "eps": 1e-5, "groups": 1}
    assert not differing_settings(theirs, {"stride": [1, 2], "padding": [0, 0, 1, 1], "epsilon": 1e-5, "group": 1})
    assert len(differing_settings(theirs, {"stride": [1, 1], "epsilon": 1e-7})) == 2
