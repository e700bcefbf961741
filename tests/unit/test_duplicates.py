import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtempo_models.analysis import duplicates


def generate_hashes(seed, frame_count=100):
    return duplicates.hash_frames(np.random.default_rng(seed).uniform(0, 1, (frame_count, 3)))


def resolve(**designs):
    defaults = dict.fromkeys(["condition", "genotype", "compound", "dose", "start_age_hpf", "temperature_c"])
    defaults |= {"experiment": "run", "field": "A01", "n_frames": 50, "frame_interval_min": 10}
    defaults |= dict.fromkeys(["control", "reference", "excluded"], False)
    copies = pd.DataFrame([defaults | {"embryo_id": embryo_id} | design for embryo_id, design in designs.items()])
    return {row["embryo_id"]: (row["duplicate_of"], row["conflict"]) for row in duplicates.resolve_copies(copies)}


@given(st.integers(0, 1000), st.integers(0, 20), st.integers(80, 100))
def test_a_trimmed_copy_is_found_among_other_recordings(seed, start, stop):
    hashes = {f"other{index}": generate_hashes([seed, index + 1]) for index in range(20)}
    hashes |= {"original": generate_hashes(seed), "trimmed": generate_hashes(seed)[start:stop]}
    signatures = {name: duplicates.build_signature(values) for name, values in hashes.items()}
    assert duplicates.find_candidate_groups(signatures) == [["original", "trimmed"]]
    assert duplicates.identify_recordings(hashes) == {name: name for name in hashes} | {"trimmed": "original"}


def test_recordings_that_diverge_or_differ_in_order_are_different():
    assert not duplicates.is_same_recording(generate_hashes(0), generate_hashes(0)[::-1])
    assert not duplicates.is_same_recording(generate_hashes(0), generate_hashes(0)[[1, 4, 18, 20, 24]])
    assert not duplicates.is_same_recording(generate_hashes(0), np.r_[generate_hashes(0)[:70], generate_hashes(1, 30)])


@pytest.mark.parametrize(
    ("first", "second", "uncounted"),
    [
        pytest.param({}, {}, "plate-backup", id="longer name"),
        pytest.param({"n_frames": 30}, {}, "plate", id="fewer frames"),
        pytest.param({"reference": True, "condition": "wt"}, {"control": True}, "plate", id="reference as control"),
        pytest.param(
            {"control": True, "condition": "a"}, {"control": True, "condition": "b"}, "plate-backup", id="controls"
        ),
    ],
)
def test_one_copy_counts(first, second, uncounted):
    (counted,) = {"plate", "plate-backup"} - {uncounted}
    assert resolve(**{"plate": first, "plate-backup": second}) == {uncounted: (counted, None)}


@pytest.mark.parametrize(
    ("key", "values"),
    [("temperature_c", (24, 28)), ("start_age_hpf", (2, 4)), ("frame_interval_min", (10, 15)), ("dose", (1, 3))],
)
def test_copies_with_conflicting_designs_do_not_count_until_one_is_excluded(key, values):
    assert resolve(a={key: values[0]}, b={key: values[1]}) == {"a": ("b", key), "b": ("a", key)}
    assert resolve(a={key: values[0], "excluded": True}, b={key: values[1]}) == {}


def test_thinned_and_frozen_copies_are_the_same_recording():
    hashes = generate_hashes(0)
    assert duplicates.is_same_recording(hashes, hashes[::2])
    assert duplicates.is_same_recording(hashes, np.delete(hashes, 50))
    hashes = np.r_[hashes[:40], np.repeat(hashes[40], 30), hashes[70:]]
    assert duplicates.is_same_recording(hashes, hashes.copy())
