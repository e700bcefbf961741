"""The network, with the tensor names of its authors' checkpoints."""

import torch
from torch import nn

from devtempo_models.errors import InputError
from devtempo_models.staging.etf.recipe import EtfRecipe, Trainable

# Each frame block's width, in units of the stem's, and its stride.
_FRAME_BLOCKS = ((1, 2), (2, 2), (2, 1), (4, 2), (4, 1), (5, 2))
_N_GROUPS = 8
_DROPOUT, _TOKEN_DROPOUT = 0.1, 0.05
_ROTARY_BASE = 10_000


class Gate(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, width: int, reduction: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, hidden := max(width // reduction, 8))
        self.fc2 = nn.Linear(hidden, width)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps * torch.sigmoid(self.fc2(nn.functional.silu(self.fc1(maps.mean((2, 3))))))[:, :, None, None]


class FrameBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int, recipe: EtfRecipe) -> None:
        super().__init__()
        middle = before * recipe.cnn_expand
        self.pw1 = nn.Conv2d(before, middle, 1, bias=False)
        self.gn1 = nn.GroupNorm(_N_GROUPS, middle)
        self.dw = nn.Conv2d(middle, middle, 3, stride, 1, groups=middle, bias=False)
        self.gn2 = nn.GroupNorm(_N_GROUPS, middle)
        self.pw2 = nn.Conv2d(middle, after, 1, bias=False)
        self.gn3 = nn.GroupNorm(_N_GROUPS, after)
        self.se = Gate(after, recipe.cnn_se_reduction)
        self.is_residual = stride == 1

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        wide = nn.functional.silu(self.gn1(self.pw1(maps)), inplace=True)
        wide = nn.functional.silu(self.gn2(self.dw(wide)), inplace=True)
        found: torch.Tensor = self.se(self.gn3(self.pw2(wide)))
        return found + maps if self.is_residual else found


class FrameEncoder(nn.Module):
    def __init__(self, recipe: EtfRecipe) -> None:
        super().__init__()
        width, self.is_unrolled = recipe.cnn_base, recipe.view == "unrolled"
        self.stem = nn.Sequential(
            nn.Conv2d(1, width, 3, 2, 1, bias=False), nn.GroupNorm(_N_GROUPS, width), nn.SiLU(inplace=True)
        )
        self.blocks = nn.Sequential()
        for factor, stride in _FRAME_BLOCKS:
            self.blocks.append(FrameBlock(width, width := factor * recipe.cnn_base, stride, recipe))
        self.proj = nn.Linear(width, recipe.model_dim)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        """One token for each of frames [frame, y, x], which run from 0 to 1."""
        pictures = _unrolled(frames) if self.is_unrolled else frames
        # With one channel, only this order of axes makes PyTorch keep the faster layout.
        maps = self.blocks(self.stem(pictures[..., None].permute(0, 3, 1, 2)))
        token: torch.Tensor = self.proj(maps.mean((2, 3)))
        return token


def _unrolled(frames: torch.Tensor) -> torch.Tensor:
    """By radius and angle. It stops short of the chorion, so that no neighbour is seen."""
    size = frames.shape[1]
    radii = torch.linspace(0.04, 0.82, size // 3, device=frames.device)[:, None, None]
    angles = torch.arange(4 * size // 3, device=frames.device) * 2 * torch.pi / (4 * size // 3)
    grid = radii * torch.stack([angles.cos(), angles.sin()], dim=1)
    return 4 * nn.functional.grid_sample(frames[None], grid[None], align_corners=False)[0] - 2


class TemporalBlock(nn.Module):
    def __init__(self, recipe: EtfRecipe) -> None:
        super().__init__()
        width, hidden, self.n_heads = (
            recipe.model_dim,
            int(recipe.model_dim * recipe.model_mlp_ratio),
            recipe.model_heads,
        )
        if width % (2 * self.n_heads):
            raise InputError("`model_dim` must be a multiple of twice `model_heads`.")
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.dropout = nn.Dropout(_DROPOUT)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, hidden), nn.GELU(), nn.Dropout(_DROPOUT), nn.Linear(hidden, width), nn.Dropout(_DROPOUT)
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(2, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(_rotated(query), _rotated(key), value)
        tokens = tokens + self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))
        return torch.add(tokens, self.mlp(self.norm2(tokens)))


def _rotated(heads: torch.Tensor) -> torch.Tensor:
    """Rotary positions, for [clip, head, position, channel]. Neighbouring channels make a pair."""
    positions, pairs = (torch.arange(n, device=heads.device) for n in (heads.shape[2], heads.shape[3] // 2))
    angles = positions[:, None] * _ROTARY_BASE ** (-pairs / len(pairs))
    x, y, cos, sin = heads[..., 0::2], heads[..., 1::2], angles.cos(), angles.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], dim=-1).flatten(3).to(heads.dtype)


class Network(nn.Module):
    def __init__(self, recipe: EtfRecipe) -> None:
        super().__init__()
        width, self.variant = recipe.model_dim, recipe.variant
        self.frame_enc = FrameEncoder(recipe)
        # The variants with no transformer keep it unused, as the checkpoints do.
        self.cls_token = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, 1, width), std=0.02))
        self.blocks = nn.Sequential(
            *(TemporalBlock(recipe) for _ in range(recipe.model_depth * recipe.has_transformer))
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Dropout(_DROPOUT), nn.Linear(width, 1))

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        """The age in hpf of the first frame of each of clips [clip, frame, y, x]."""
        return self.ages_hpf(self.frame_enc(clips.flatten(0, 1)).unflatten(0, clips.shape[:2]))

    def ages_hpf(self, tokens: torch.Tensor) -> torch.Tensor:
        """Takes [clip, frame, axis]."""
        tokens = nn.functional.dropout1d(tokens, _TOKEN_DROPOUT, self.training)
        if self.variant == "cnn_single":
            summary = tokens[:, 0]
        elif self.variant == "meanpool":
            summary = tokens.mean(1)
        else:
            summary = self.blocks(torch.cat([self.cls_token.expand(len(tokens), -1, -1), tokens], dim=1))[:, 0]
        # Half precision would round an age to several minutes.
        with torch.autocast(tokens.device.type, enabled=False):
            ages: torch.Tensor = self.head(self.norm(summary.float()))
        return ages[:, 0]

    def train_only(self, stage: Trainable) -> None:
        """The paper's freezing stages. The head always learns."""
        encoder = self.frame_enc
        summary: list[nn.Module | nn.Parameter] = [self.cls_token, self.norm]
        parts: dict[str, list[nn.Module | nn.Parameter]] = {
            "head_only": [],
            "proj_head": [encoder.proj],
            "frame_tail1": [encoder.proj, encoder.blocks[-1:]],
            "frame_tail2": [encoder.proj, encoder.blocks[-2:]],
            "temporal_last1": [*summary, self.blocks[-1:]],
            "temporal_last2": [*summary, self.blocks[-2:]],
            "temporal_head": [*summary, self.blocks],
            "full_trainable": [self],
        }
        self.requires_grad_(False)
        for part in (self.head, *parts[stage]):
            part.requires_grad_(True)
