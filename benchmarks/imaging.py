"""Simulated changes of microscope, applied to real frames. None shares code with what the model trains on."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

CHORION_PX = 224
# A source picture is this wide, with its chorion in the middle.
SOURCE_PX = 352
Y, X = np.mgrid[-1 : 1 : SOURCE_PX * 1j, -1 : 1 : SOURCE_PX * 1j].astype(np.float32) * SOURCE_PX / CHORION_PX


@dataclass(frozen=True)
class Imaging:
    # Takes a source picture (0 to 255), how far the recording has come (0 to 1), and a generator.
    light: Callable = lambda frame, progress, rng: frame
    scale: float = 1.0
    turn_deg: float = 0.0
    # The crop's width and its centre's offset, in chorion diameters.
    width: float = 1.0
    off_centre: tuple[float, float] = (0.0, 0.0)
    camera: Callable = lambda frame: frame.round().astype(np.uint8)

    def __call__(self, source, progress, rng):
        """Every frame gets fresh noise and a small shift, so a repeated frame does not give the answer away."""
        side = round(CHORION_PX * self.width)
        move = cv2.getRotationMatrix2D((SOURCE_PX / 2, SOURCE_PX / 2), self.turn_deg, 1)
        move[:, 2] += (side - SOURCE_PX) / 2 + CHORION_PX * np.array(self.off_centre) + rng.uniform(-2, 2, 2)
        frame = self.light(source.astype(np.float32), progress, rng).astype(np.float32)
        frame = cv2.warpAffine(frame, move, (side, side), borderMode=cv2.BORDER_REPLICATE)
        frame = cv2.resize(frame, None, fx=self.scale, fy=self.scale, interpolation=cv2.INTER_AREA)
        return self.camera(np.clip(frame + 2 * rng.standard_normal(frame.shape, dtype=np.float32), 0, 255))


def steady(change):
    return Imaging(lambda frame, progress, rng: change(frame))


def blur(frame, sigma_px):
    return cv2.GaussianBlur(frame, (0, 0), sigma_px)


def gamma(frame, power):
    return 255 * (frame / 255) ** power


def oblique(frame):
    return (frame + cv2.Sobel(blur(frame, 1.5), -1, 1, 0) / 2) * (0.85 + 0.12 * Y)


def drifting(frame, progress, rng):
    return gamma(frame, 0.8 + 0.6 * progress) * (1 - progress * (0.35 + 0.12 * X))


def dirty(frame):
    """Specks and scratches that stay in place, some of them over the embryo."""
    rng, dirt = np.random.default_rng(1), np.zeros(frame.shape, np.float32)
    for x, y, radius in rng.integers([0, 0, 1], [SOURCE_PX, SOURCE_PX, 5], (30, 3)).tolist():
        cv2.circle(dirt, (x, y), radius, 0.5, -1)
    cv2.line(dirt, (0, 60), (SOURCE_PX, 230), 0.3, 2)
    return frame * (1 - blur(dirt, 1))


def as_jpeg(frame):
    return cv2.imdecode(cv2.imencode(".jpg", frame.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 20])[1], 0)


UNCHANGED = Imaging()
# The method's settings were chosen with changes of these kinds in view.
SEEN = {
    "gamma 0.6": steady(lambda frame: gamma(frame, 0.6)),
    "gamma 1.7": steady(lambda frame: gamma(frame, 1.7)),
    "half the contrast": steady(lambda frame: 90 + frame / 2),
    "uneven light": steady(lambda frame: frame * (0.75 - 0.2 * X) * (1 - 0.1 * ((X - 0.3) ** 2 + Y**2))),
    "oblique light": steady(oblique),
    "drifting light": Imaging(drifting),
    "negative": steady(lambda frame: 255 - frame),
    "blur, 2 px": steady(lambda frame: blur(frame, 2)),
    "sharpening": steady(lambda frame: frame + 1.5 * (frame - blur(frame, 2))),
    "noise, SD 8": Imaging(lambda frame, progress, rng: frame + 8 * rng.standard_normal(frame.shape, np.float32)),
    "16 bit, with an offset": Imaging(camera=lambda frame: (2000 + 150 * frame).astype(np.uint16)),
    "half size": Imaging(scale=0.5),
    "double size": Imaging(scale=2),
    "rotation": Imaging(turn_deg=67),
    "loose crop": Imaging(width=1.5),
    "off-centre crop that cuts the chorion": Imaging(width=1.05, off_centre=(0.12, -0.1)),
    "dust and a scratch": steady(dirty),
    "flickering stripes": Imaging(lambda frame, progress, rng: frame * (1 + 0.04 * np.sin(25 * Y + 7 * rng.random()))),
    "16 grey levels": Imaging(camera=lambda frame: frame.astype(np.uint8) // 16),
}
# These kinds are in no fit, and had no part in choosing a setting.
KEPT_OUT = {
    "JPEG, quality 20": Imaging(camera=as_jpeg),
    "motion blur, 7 px": steady(lambda frame: cv2.blur(frame, (7, 1))),
    "local equalisation": Imaging(camera=lambda frame: cv2.createCLAHE(2.0, (4, 4)).apply(frame.astype(np.uint8))),
    "a ghost image": steady(lambda frame: 0.8 * frame + 0.2 * np.roll(frame, (4, 6), (0, 1))),
    "hot pixels": steady(lambda frame: np.where(np.random.default_rng(2).random(frame.shape) < 0.003, 255, frame)),
}
