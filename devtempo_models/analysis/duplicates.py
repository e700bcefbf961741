"""Identify recordings by their pixels, whatever their names and containers, and count each once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from devtempo_models.arrays import FloatArray

FrameHashes = NDArray[np.uint64]

# Signatures of two recordings that share half of their frames intersect with a probability above 99%.
_SIGNATURE_SIZE = 8
# Libraries and processors differ in the last bits of a float32, and sensor noise changes the third decimal.
_DECIMALS = 5
_MIN_SHARED_FRACTION = 0.9
# A crop's size is a median over this many frames, so a trimmed copy's first crops can differ.
_TRACKER_MEMORY_FRAMES = 25
# Copies contradict each other if they differ by more than this. The interval is compared as its natural log.
_TOLERANCES = {"start_age_hpf": 0.5, "temperature_c": 1.0, "frame_interval_min": 0.05}
_TREATMENT_KEYS = ("control", "condition", "genotype", "compound", "dose")


def hash_frames(measures: FloatArray) -> FrameHashes:
    """Return one hash for each row of `measures`, which are continuous functions of a frame's content."""
    rounded = np.round(np.nan_to_num(measures) * 10**_DECIMALS).astype(np.int64)
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(rounded), index=False))


def build_signature(hashes: FrameHashes) -> str:
    """Return the smallest of a recording's frame hashes (a MinHash sketch), as space-separated tokens."""
    return " ".join(f"{value:016x}" for value in np.unique(hashes)[:_SIGNATURE_SIZE].tolist())


def index_signatures(signatures: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the sorted ids of the embryos whose signature contains each token."""
    index = defaultdict(list)
    for embryo_id, signature in sorted(signatures.items()):
        for token in signature.split():
            index[token].append(embryo_id)
    return dict(index)


def find_candidate_groups(signatures: Mapping[str, str]) -> list[list[str]]:
    """Return the groups of two or more embryos that are connected by intersecting signatures."""
    groups = DisjointSet()
    for first, *others in index_signatures(signatures).values():
        for other in others:
            groups.add(first)
            groups.add(other)
            groups.merge(first, other)
    return sorted(map(sorted, groups.subsets()))


def identify_recordings(hashes: Mapping[str, FrameHashes]) -> dict[str, str]:
    """Return, for each embryo of a candidate group, the id of the longest one that has the same recording."""
    recordings: dict[str, str] = {}
    for embryo_id in sorted(hashes, key=lambda embryo_id: -len(hashes[embryo_id])):
        originals = dict.fromkeys(recordings.values())
        matches = (other for other in originals if is_same_recording(hashes[other], hashes[embryo_id]))
        recordings[embryo_id] = next(matches, embryo_id)
    return recordings


def is_same_recording(first: FrameHashes, second: FrameHashes) -> bool:
    """Return whether nearly all frames of the shorter recording occur in the longer one, in order and evenly spaced."""
    shorter, longer = sorted((first, second), key=len)
    _, shorter_indices, longer_indices = np.intersect1d(shorter, longer, return_indices=True)
    order = np.argsort(shorter_indices)
    steps = np.diff(longer_indices[order]) / np.diff(shorter_indices[order])
    irregular_count = np.count_nonzero((steps != np.median(steps)) | (steps < 0)) if len(steps) else 0
    if len(shorter) < len(longer):
        shorter = shorter[min(_TRACKER_MEMORY_FRAMES, len(shorter) // 2) :]
    shared_count = (Counter(shorter.tolist()) & Counter(longer.tolist())).total()
    return bool(shared_count - irregular_count >= _MIN_SHARED_FRACTION * len(shorter))


def resolve_copies(copies: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield a row for each copy of one recording that is not counted: all but one, or all if their designs conflict.

    `copies` has the columns of `embryos` and frame_interval_min. The copy that is counted is not excluded, has a
    treatment or is a control, and has the most frames; the shortest name breaks ties, since backups add to a name.
    """
    # A reference is normal by definition, so its labels describe no treatment.
    is_labeled = copies["control"] | (copies[list(_TREATMENT_KEYS[1:])].notna().any(axis=1) & ~copies["reference"])
    ranked = copies.assign(is_labeled=is_labeled, name_length=copies["embryo_id"].str.len()).sort_values(
        ["excluded", "is_labeled", "n_frames", "name_length", "embryo_id"], ascending=[True, False, False, True, True]
    )
    conflict = _find_conflict(ranked[~ranked["excluded"]])
    embryo_ids = ranked["embryo_id"].tolist()
    for index, row in enumerate(ranked.to_dict("records")):
        if (index or conflict) and not row["excluded"]:
            identity = {key: row[key] for key in ("experiment", "embryo_id", "field")}
            yield identity | {"duplicate_of": embryo_ids[0 if index else 1], "conflict": conflict}


def _find_conflict(copies: pd.DataFrame) -> str | None:
    """Return a key for which `copies` have incompatible values. A missing value is compatible with any."""
    values = copies[list(_TOLERANCES)].astype(float)
    values["frame_interval_min"] = np.log(values["frame_interval_min"])
    for key, tolerance in _TOLERANCES.items():
        if values[key].max() - values[key].min() > tolerance:
            return key
    labeled = copies[copies["is_labeled"]]
    # Controls may have different names in different runs.
    keys = () if labeled["control"].all() else _TREATMENT_KEYS
    return next((key for key in keys if labeled[key].nunique() > 1), None)
