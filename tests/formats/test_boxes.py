import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness import REAL_DATA
from devtempo_models.detection.scoring import box_scores
from devtempo_models.errors import InputError
from devtempo_models.formats.boxes import Boxed, match_images, read_boxes

BOXES = st.lists(st.tuples(*[st.integers(0, 2000)] * 2, *[st.integers(4, 500)] * 2), min_size=1, max_size=5)


def coco(boxes, **image):
    images = [{"id": 1, "file_name": "a.tif", **image}, {"id": 2, "file_name": "b.tif"}]
    return {"images": images, "annotations": [{"image_id": 1, "bbox": box} for box in boxes]}


def written(folder, content, encoding="utf-8"):
    (folder / "boxes.json").write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
    return folder / "boxes.json"


@given(BOXES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_coco_and_embryonet_give_the_same_boxes(tmp_path_factory, boxes, encoding):
    folder = tmp_path_factory.mktemp("boxes")
    corners = [{"tlx": x, "tly": y, "brx": x + width - 1, "bry": y + height - 1} for x, y, width, height in boxes]
    for content in (coco(boxes), {"source_name": "a.tif", "detection_list": corners}):
        found = read_boxes(written(folder, content, encoding))[0]
        assert (found.image_name, found.boxes.tolist()) == ("a.tif", [[x, y, x + w, y + h] for x, y, w, h in boxes])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"images": [', "not whole JSON"),
        ("[" * 100_000, "not whole JSON"),
        ({"shapes": []}, "holds no boxes"),
        ({"annotations": []}, "'images' is missing"),
        (coco([[1, 2, 3]]), "four numbers"),
        (coco([[0.1, 0.2, 0.3, 0.3]]), "in pixels"),
        (coco([[1, 2, 30, 30]], id=7), "no image has the id 1"),
    ],
    ids=range(7),
)
def test_a_bad_file_names_its_fault(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_boxes(written(tmp_path, content))


def test_boxes_of_another_size_of_image_are_refused(tmp_path):
    boxed = read_boxes(written(tmp_path, coco([[1, 2, 30, 30]], width=640, height=640)))[0]
    with pytest.raises(InputError, match="2048 by 1570"):
        boxed.within(np.zeros((1570, 2048)))


def test_images_are_matched_by_name_and_then_by_folder():
    images = [Path("/run/Pos0/T1.tif"), Path("/run/Pos1/T1.tif"), Path("/run/Pos1/T2.tif")]

    def matched(name, source="/boxes/all.json"):
        return list(match_images([Boxed(Path(source), name, np.ones((1, 4)))], images))

    assert matched("t2.JPG") == matched("T2.tif.json") == images[2:]
    assert matched("D:/old/pos1/T1.png") == matched("T1.tif", "/run/Pos1/json/T1.json") == images[1:2]
    assert matched("T3.tif") == []
    assert not match_images([Boxed(Path("a.json"), "A01/t.tif", np.ones((1, 4)))], [Path("B07/t.tif")])
    with pytest.raises(InputError, match="could be"):
        matched("T1.tif")


def test_average_precision_by_hand():
    true = np.array([[0, 0, 10, 10], [20, 0, 30, 10.0]])
    # A hit, the same box again, and a hit: precision is 1 up to a recall of a half, and then 2/3.
    scores = box_scores([(true[[0, 0, 1]], np.array([0.9, 0.8, 0.3]))], [true])
    assert scores == pytest.approx({"ap50": (51 + 50 * 2 / 3) / 101, "precision": 0.5, "recall": 0.5})


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real data is not here; see docs/accuracy.md")
def test_the_peers_own_files():
    embryonet, twin = read_boxes(REAL_DATA / "formats" / "boxes")
    assert (len(embryonet.boxes), embryonet.boxes[0].tolist()) == (10, [1465, 1212, 1852, 1599])
    assert (twin.image_name[:5], twin.boxes[0].tolist()) == ("-A004", [1522, 751, 1919, 1139])
