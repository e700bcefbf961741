"""Profiles, orderings, growth rates, deviations and epochs, on embeddings with planted answers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from devtempo_models.analysis import ordering
from devtempo_models.analysis.batches import Course, median_of_known
from devtempo_models.analysis.deviation import LEAST_LIMITS, calibrated_limits, deviations, frame_scores, variability
from devtempo_models.analysis.epochs import feature_parts, find_epochs
from devtempo_models.analysis.growth import pooled_growth_rate
from devtempo_models.analysis.profiles import Anchors, arrow_of_time
from devtempo_models.errors import TooLittleDataError

AGE_HPF, TIME_H = np.linspace(2, 26, 97), np.arange(0, 20, 0.25)


def look(stage_hpf, rng=None, noise=0.1):
    bumps = np.exp(-0.5 * ((np.asarray(stage_hpf)[:, None] - np.arange(0, 30, 1.5)) / 2) ** 2)
    return bumps + (rng.normal(0, noise, bumps.shape) if rng else 0)


ANCHORS = Anchors(AGE_HPF, look(AGE_HPF)[:, None], np.full((97, 1), ""))


def test_the_arrow_points_to_the_later_picture():
    earlier, later = (ANCHORS.profiles(look(own + TIME_H), "e")[1] for own in (3, 4))
    assert (arrow_of_time(earlier, later) > 0).all()
    assert arrow_of_time(later, earlier) == pytest.approx(-arrow_of_time(earlier, later))


def test_shuffled_pictures_are_ordered():
    rng = np.random.default_rng(0)
    embeddings = look(stage_hpf := rng.permutation(AGE_HPF), rng, 0.03)
    assert spearmanr(ordering.by_reference(embeddings, ANCHORS), stage_hpf).statistic > 0.99
    assert abs(spearmanr(ordering.by_likeness(embeddings), stage_hpf).statistic) > 0.99
    # The chain starts in the middle, so it is right only from each picture to the next.
    chain = np.argsort(ordering.by_greedy_chain(embeddings))
    assert sorted(chain) == list(range(97))
    assert np.median(np.abs(np.diff(stage_hpf[chain]))) == 0.25


@given(st.floats(0.3, 1.5), st.floats(0, 0.15))
def test_the_pooled_rate_ignores_wild_frames(rate, wild_share):
    rng, since_h = np.random.default_rng(0), np.tile(TIME_H, 6)
    gained_h = rate * since_h + rng.normal(0, 0.3, 480) + (rng.random(480) < wild_share) * rng.choice([-8, 8], 480)
    found = pooled_growth_rate(since_h=since_h, gained_h=gained_h, embryo=np.arange(480) // 80)
    assert found.growth_low < found.growth_rate == pytest.approx(rate, abs=0.01)
    with pytest.raises(TooLittleDataError, match="start age"):
        pooled_growth_rate(since_h=since_h, gained_h=gained_h + 20, embryo=np.arange(480) // 80)


@given(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=1, max_size=9))
def test_the_quick_median_is_numpys(values):
    known = [value for value in values if not np.isnan(value)]
    assert median_of_known(np.array(values)) == pytest.approx(np.median(known) if known else np.nan, nan_ok=True)


def test_each_route_finds_its_kind_of_deviation_and_when():
    rng = np.random.default_rng(0)
    stages = [2 + tempo * TIME_H for tempo in np.linspace(0.95, 1.05, 8)] + [2 + TIME_H, 2 + np.minimum(TIME_H, 8)]
    courses = [Course(str(number), TIME_H, look(own, rng), own) for number, own in enumerate(stages)]
    courses[8].embeddings[TIME_H >= 12, 0] += 1.5
    found = deviations(courses, 1.0)
    by_similarity, by_stage = found.first_beyond_h(calibrated_limits(found.peaks[:, :8]))
    assert np.isnan([*by_similarity[:8], *by_stage[:9]]).all()
    assert 12 <= by_similarity[8] <= 14
    assert 8 <= by_stage[9] <= 12
    sums = frame_scores(found).groupby("embryo_id")["paper_z_sum"].last()
    assert set(sums.nsmallest(2).index) == {"8", "9"}
    measured = [replace(own, stage_hpf=np.where(own.stage_hpf < 21, own.stage_hpf, np.nan)) for own in courses[:8]]
    spread = variability(deviations(measured, 1.0)).set_index("elapsed_h")
    assert spread.loc[10, "stage_width_h"] == pytest.approx(1)
    assert np.isnan(spread.loc[19, "stage_width_h"])
    assert np.isnan(deviations(courses[:3], 1.0).peaks).all()


def test_limits_rise_with_the_scatter_of_normal_embryos():
    assert calibrated_limits(np.array([[0.1, 0.2, 0.1], [1, 1, np.nan]])) == LEAST_LIMITS
    assert calibrated_limits(np.array([[0.2, 0.6, 1.0], [2, 3, 4]])) == pytest.approx((1.6, 5.5))


@settings(max_examples=20)
@given(st.lists(st.integers(15, 150), min_size=2, max_size=7))
def test_planted_epochs_are_found_however_long(lengths):
    rng = np.random.default_rng(lengths)
    features = np.repeat(rng.normal(size=(len(lengths), 80)).cumsum(axis=0), lengths, axis=0)
    found = find_epochs(feature_parts(features + rng.normal(0, 0.4, features.shape)))
    assert found.starts == pytest.approx(np.cumsum(lengths)[:-1], abs=1)


def test_noise_has_one_epoch():
    assert find_epochs(feature_parts(np.random.default_rng(0).normal(size=(100, 400)))).starts.size == 0
