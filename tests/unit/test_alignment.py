"""The atlas on made-up embeddings: a smooth curve, plus noise and an offset for each embryo."""

import numpy as np
import pytest

from devtempo_models.analysis.tempo import fit_tempo
from devtempo_models.errors import TooLittleDataError
from devtempo_models.staging.atlas import alignment
from devtempo_models.staging.atlas.calibration import calibrated
from devtempo_models.staging.atlas.projection import Examples, Regressions, fit_atlas
from devtempo_models.staging.intervals import beyond_by_the_clock, interval_hpf
from devtempo_models.staging.limits import covered_ages_hpf

TIME = np.arange(0, 24, 0.2)
WAVES = np.random.default_rng(0).uniform([[0.05], [0]], [[0.8], [6.3]], (2, 40))


def embed(stage_hpf, seed, offset=0.2):
    rng = np.random.default_rng(seed)
    curve = np.sin(np.outer(stage_hpf, WAVES[0]) + WAVES[1])
    return curve + rng.normal(0, offset, 40) + rng.normal(0, 0.3, curve.shape)


def examples(group):
    copies = np.concatenate([embed(TIME[n::20] + 5, [group, n]) for n in range(20)])
    copy_ages = np.concatenate([TIME[n::20] + 5 for n in range(20)])
    return Examples(group, 0.2, TIME + 5, embed(TIME + 5, group), copy_ages, copies)


@pytest.fixture(scope="module")
def atlas():
    return calibrated(*fit_atlas(Regressions([examples(group) for group in range(6)]), range(6)))


def align(atlas, time, embeddings):
    return alignment.align(atlas, time, atlas.points(embeddings))


def fit_of(staging, time):
    columns = {"elapsed_h": time, "stage_hpf": staging.unsmoothed_hpf, "weight": staging.weight, "sd_h": staging.sd_h}
    return fit_tempo(**{name: values[staging.in_range] for name, values in columns.items()})


def tempo_of(staging, time):
    return fit_of(staging, time).tempo


@pytest.mark.parametrize("tempo", [0.3, 0.6, 1.0, 1.5, 2.2])
@pytest.mark.parametrize("start_hpf", [0, 8])
def test_tempo_is_neither_drawn_to_one_nor_flattened_outside_the_reference(atlas, tempo, start_hpf):
    stage = start_hpf + tempo * TIME * (2 if tempo < 0.5 else 1)
    time = (stage - start_hpf) / tempo
    staging = align(atlas, time, embed(stage, seed=99))
    assert tempo_of(staging, time) == pytest.approx(tempo, rel=0.03)
    assert np.abs(staging.stage_hpf - stage)[staging.in_range].mean() < 0.2
    assert np.isnan(staging.stage_hpf[(stage > 33) | (stage < 1)]).all()


def test_a_large_offset_and_uneven_times_change_nothing(atlas):
    time = np.delete(TIME, np.r_[30:45, 60:100:2])
    assert tempo_of(align(atlas, time, embed(6 + 0.8 * time, 7, offset=0.6)), time) == pytest.approx(0.8, rel=0.02)


def test_frames_like_nothing_in_the_reference_are_neither_staged_nor_raced_through(atlas):
    embeddings = embed(6 + TIME, seed=7)
    embeddings[75:] = np.random.default_rng(0).normal(0, 2, 40)
    staging = align(atlas, TIME, embeddings)
    assert tempo_of(staging, TIME) == pytest.approx(1, abs=0.03)
    assert np.isnan(staging.stage_hpf[75:]).all()


@pytest.mark.parametrize("stages", [[6, 15, 15, 25], [6, 15, 15, 15], [6, 18, 21, 27]])
def test_a_pause_an_arrest_and_a_change_of_speed_show(atlas, stages):
    stage = np.interp(TIME, [0, 9, 14, 24], stages)
    found = align(atlas, TIME, embed(stage, seed=8)).stage_hpf
    assert np.abs(found - stage).max() < 0.7


@pytest.mark.parametrize(
    ("stage", "advice"),
    [
        (TIME[::-1] + 5, "order"),
        (np.random.default_rng(0).permutation(TIME) + 5, "no more alike"),
        (0 * TIME + 12, "too little development"),
        (TIME + 32, "these ages"),
    ],
)
def test_frames_that_do_not_follow_the_reference_get_advice_and_no_stage(atlas, stage, advice):
    staging = align(atlas, TIME, embed(stage, seed=9))
    assert advice in staging.misfit
    assert np.isnan(staging.stage_hpf).all()


def test_intervals_cover_unseen_embryos_and_are_not_idle(atlas):
    frames, stills, tempos = [], [], []
    for seed in range(100, 160):
        stage = 7 + seed % 10 + 0.8 * TIME[:50]
        staging = align(atlas, TIME[:50], embed(stage, seed))
        frames += ((staging.stage_hpf - stage) / staging.sd_h).tolist()
        fit = fit_of(staging, TIME[:50])
        tempos.append((fit.tempo - 0.8) / (fit.tempo_high - fit.tempo) * 1.96)
        alone = [align(atlas, TIME[:1], embed(stage[[n]], [seed, n])) for n in range(0, 50, 10)]
        stills += [(one.stage_hpf[0] - true) / one.sd_h[0] for one, true in zip(alone, stage[::10], strict=True)]
    for errors in (frames, stills, tempos):
        assert np.mean(np.abs(errors) < 1.96) >= 0.9
        assert np.std(errors) > 0.3


def test_a_short_series_is_staged_but_gives_no_frames_for_a_tempo(atlas):
    staging = align(atlas, TIME[:8], embed(TIME[:8] + 14, seed=7))
    assert (staging.as_stills, staging.in_range.any()) == (True, False)
    assert staging.stage_hpf == pytest.approx(TIME[:8] + 14, abs=0.7)
    assert "unlike" in align(atlas, TIME[:1], np.random.default_rng(0).normal(0, 2, (1, 40))).misfit


def test_a_still_near_the_references_end_may_be_older_and_one_that_is_gets_no_stage(atlas):
    staging = align(atlas, np.array([0, 12]), embed(np.array([16, 28]), seed=7))
    low, high = interval_hpf(staging, (5, 28.8))
    assert (low < [16, 28]).all()
    assert (high[0] > 16, np.isnan(high[1])) == (True, True)
    assert beyond_by_the_clock(staging, np.array([np.nan, 40]), (5, 28.8)).tolist() == [False, True]


def test_the_reference_ends_where_too_few_embryos_remain():
    assert covered_ages_hpf([TIME[:60]] * 5 + [TIME]) == (0, TIME[59])
    with pytest.raises(TooLittleDataError, match="longer reference"):
        covered_ages_hpf([TIME[:10]] * 5)


def test_ages_that_one_embryo_alone_shows_are_still_learned():
    early = examples(1)
    kept, copied = early.age_hpf < 12, early.copy_age_hpf < 12
    early = Examples(
        1, 0.2, early.age_hpf[kept], early.values[kept], early.copy_age_hpf[copied], early.copy_values[copied]
    )
    atlas = calibrated(*fit_atlas(Regressions([examples(0), early]), [0, 1]))
    assert np.abs(align(atlas, TIME[:50], embed(16 + TIME[:50], seed=7)).stage_hpf - 16 - TIME[:50]).max() < 0.5


def test_stages_at_which_embryos_scatter_widely_are_not_mistaken_for_junk(atlas):
    embeddings = embed(6 + 0.9 * TIME, seed=7)
    embeddings[:40] += np.random.default_rng(0).normal(0, 0.65, (40, 40))
    assert align(atlas, TIME, embeddings).stage_hpf == pytest.approx(6 + 0.9 * TIME, abs=0.6)
