"""EmbryoTempoFormer's settings."""

from typing import Literal, get_args

from pydantic import Field

from devtempo_models.learning.recipes import Recipe

Variant = Literal["cnn_single", "meanpool", "nocons", "full"]
VARIANTS: tuple[Variant, ...] = get_args(Variant)
FAMILIES = ("spatial", "photometric", "acquisition", "temporal")
Trainable = Literal[
    "head_only",
    "proj_head",
    "frame_tail1",
    "frame_tail2",
    "temporal_last1",
    "temporal_last2",
    "temporal_head",
    "full_trainable",
]
# What a fine-tuning may not change, since its parent's weights depend on it.
ARCHITECTURE = (
    "variant",
    "view",
    "size_px",
    "cnn_base",
    "cnn_expand",
    "cnn_se_reduction",
    "model_dim",
    "model_depth",
    "model_heads",
    "model_mlp_ratio",
)


class EtfRecipe(Recipe, frozen=True):
    """The defaults are the paper's. The network's sizes have the names that its authors' checkpoints use."""

    variant: Variant = "full"
    # crop: the stored crops, prepared as in the paper. frame: likewise, but the raw frames of a field that holds one
    # embryo. unrolled: the chorion's inside by radius and angle, where a turn is a mere shift.
    view: Literal["crop", "frame", "unrolled"] = "crop"
    size_px: int = Field(default=384, ge=32, le=1024)
    clip_len: int = Field(default=24, ge=1, le=128)
    # Between a clip's frames. With none, it comes from the reference's own.
    clip_interval_min: float | None = Field(default=None, gt=0, le=10_000)

    cnn_base: int = Field(default=32, ge=8, le=256, multiple_of=8)
    cnn_expand: int = Field(default=2, ge=1, le=8)
    cnn_se_reduction: int = Field(default=4, ge=1, le=64)
    model_dim: int = Field(default=128, ge=8, le=1024)
    model_depth: int = Field(default=4, ge=0, le=24)
    model_heads: int = Field(default=4, ge=1, le=32)
    model_mlp_ratio: float = Field(default=2, ge=0.25, le=8)

    epochs: int = Field(default=300, ge=1, le=10_000)
    # Pairs of clips in an epoch. With none, 32 for each embryo.
    pairs: int | None = Field(default=None, ge=1, le=1_000_000)
    batch: int = Field(default=32, ge=1, le=1024)
    learning_rate: float = Field(default=6e-4, gt=0, le=1)
    warm_up_share: float = Field(default=0.01, gt=0, le=0.5)
    # 0 keeps no average.
    ema_decay: float = Field(default=0.99, ge=0, lt=1)
    # Set some of the training embryos aside, to choose the epoch.
    keep_best: bool = True
    trainable: Trainable = "full_trainable"

    # The paper's four families of augmentation.
    spatial: bool = True
    photometric: bool = True
    acquisition: bool = True
    temporal: bool = True
    # Ours. They count as spatial, photometric and temporal.
    max_turn_deg: float = Field(default=8, ge=0, le=180)
    reimaged_share: float = Field(default=0, ge=0, le=1)
    max_speed: float = Field(default=1, ge=1, le=4)

    @property
    def has_transformer(self) -> bool:
        return self.variant in ("nocons", "full")

    @property
    def n_clip_frames(self) -> int:
        """Those that the network looks at."""
        return 1 if self.variant == "cnn_single" else self.clip_len


PRESETS = {
    "default": EtfRecipe(
        view="unrolled",
        size_px=72,
        clip_len=4,
        epochs=40,
        pairs=640,
        batch=16,
        warm_up_share=0.05,
        keep_best=False,
        max_turn_deg=180,
        reimaged_share=0.3,
        max_speed=1.7,
    ),
    "paper": EtfRecipe(),
}


def fine_tuning(parent: EtfRecipe) -> EtfRecipe:
    """The paper fine-tunes for a tenth of its epochs, at half the rate, with no average."""
    changes = {"epochs": 10 if parent.pairs else 30, "learning_rate": parent.learning_rate / 2, "ema_decay": 0.0}
    # The paper's best stages. With every layer free, a network learns its few embryos by heart.
    trainable = "temporal_last1" if parent.has_transformer else "frame_tail1"
    return parent.model_copy(update={**changes, "trainable": trainable})
