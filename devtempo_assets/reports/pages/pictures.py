"""A page's pictures. Each is named after what it shows, so that a page is written again without drawing them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from devtempo_assets.storage.ledger import Ledger, Part
from devtempo_assets.storage.pixels import clouds_of, jpegs_of
from devtempo_assets.tables import POINT_CLOUDS
from devtempo_models.arrays import Cloud, Image
from devtempo_models.segmentation.crops import decode_crop
from devtempo_models.segmentation.rings import shrink

TILE_PX, TILES_ACROSS = 160, 10
# No experiment's id has an underscore.
_FOLDER = "_pictures"


class PictureFolder:
    def __init__(self, page_folder: Path) -> None:
        self.page_folder, self._folder, self._used = page_folder, page_folder / _FOLDER, set[str]()
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, draw: Callable[[], bytes]) -> str:
        """Its address from the page."""
        if not (path := self._folder / name).exists():
            (scratch := path.with_suffix(".tmp")).write_bytes(draw())
            scratch.replace(path)
        self._used.add(name)
        return f"{_FOLDER}/{name}"

    def drop_unused(self) -> None:
        for path in self._folder.iterdir():
            if path.name not in self._used and path.is_file():
                path.unlink()


def tiles_of(ledger: Ledger, part: Part, embryo_id: str, frames: Sequence[int]) -> list[Image]:
    """Takes its field's part of `segments` or `point_clouds`."""
    if POINT_CLOUDS.name in part.files:
        clouds = clouds_of(ledger, part)
        return _projections([clouds[frame] for frame in frames], clouds[len(clouds) // 2], clouds[-1])
    return [shrink(decode_crop(jpeg), TILE_PX, TILE_PX) for jpeg in jpegs_of(ledger, part, embryo_id, frames)]


def _projections(clouds: Sequence[Cloud], middle: Cloud, last: Cloud) -> list[Image]:
    """From the side of the middle frame, with one scale throughout."""
    plane, centre = np.linalg.eigh(np.cov(middle.T))[1][:, [2, 0]], last.mean(axis=0)
    reach_um = 1.25 * np.quantile(np.linalg.norm(np.vstack([middle, last]) - centre, axis=1), 0.99) + 1e-6
    tiles = []
    for cloud in clouds:
        x, y = ((cloud - centre) @ plane).T
        counts = np.histogram2d(y, x, TILE_PX, [[-reach_um, reach_um]] * 2)[0]
        # Few nuclei are drawn larger.
        sigma_px = float(np.clip(25 / np.sqrt(len(last)), 0.5, 2))
        density = cv2.GaussianBlur(counts, (0, 0), sigma_px) * 2 * np.pi * sigma_px**2
        tiles.append((250 * np.exp(-density * min(1, 6000 / len(last)))).astype(np.uint8))
    return tiles


def sheet(tiles: Sequence[Image]) -> bytes:
    """One JPEG with rows of tiles, of which a page shows one at a time."""
    grid = np.full((-(-len(tiles) // TILES_ACROSS), TILES_ACROSS, TILE_PX, TILE_PX), 255, np.uint8)
    grid.reshape(-1, TILE_PX, TILE_PX)[: len(tiles)] = tiles
    image = grid.transpose(0, 2, 1, 3).reshape(-1, TILES_ACROSS * TILE_PX)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
