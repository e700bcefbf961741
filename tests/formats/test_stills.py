import cv2
import numpy as np
import pytest
import tifffile

from tests.listing import STACK, listed, pixels, recordings


def test_pictures_that_nothing_puts_in_order_are_stills(tmp_path):
    (tmp_path / "day one").mkdir()
    cv2.imwrite(str(tmp_path / "day one" / "shield.png"), STACK[0])
    tifffile.imwrite(tmp_path / "bud.tif", STACK[1])
    bud, shield = recordings(tmp_path)
    assert (bud.position.field, shield.position.field) == ("bud", "day one_shield")
    assert np.array_equal(np.concatenate([pixels(shield), pixels(bud)]), STACK[:2])


def test_numbered_stills_are_asked_about_and_a_still_may_have_slices(tmp_path):
    for number, image in enumerate(STACK):
        tifffile.imwrite(tmp_path / f"embryo_{number}.tif", STACK[:3] + image, imagej=True, metadata={"axes": "ZYX"})
    assert any("format: stills" in problem.reason for problem in listed(tmp_path).problems)
    found = recordings(tmp_path, format="stills", z_slice=2)
    assert np.array_equal(np.concatenate(list(map(pixels, found))), STACK[1] + STACK)


@pytest.mark.parametrize("axes", ["TYX", "QYX"])
def test_a_time_lapse_is_not_cut_down_to_a_still(tmp_path, axes):
    tifffile.imwrite(tmp_path / "a.tif", STACK, photometric="minisblack", metadata={"axes": axes})
    found = listed(tmp_path, format="stills")
    assert found.recordings == []
    assert "6 time points" in found.problems[0].reason
