"""EmbryoTempoFormer as its paper describes it, one window at a time. It shares only the weights with devtempo's."""

import numpy as np
import torch
from torch.nn import functional as F

STRIDES = (2, 2, 1, 2, 1, 2)


def plain_age_hpf(weights, clip, mode="transformer"):
    """Takes a state dict, and a clip [frame, y, x] from 0 to 1."""

    def pair(name):
        return weights[f"{name}.weight"].contiguous(), weights.get(f"{name}.bias")

    def convolved(x, name, norm, stride=1, groups=1):
        kernel = pair(f"frame_enc.{name}")[0]
        x = F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2, groups=groups).contiguous()
        return F.group_norm(x, 8, *pair(f"frame_enc.{norm}"))

    def normed(x, name):
        return F.layer_norm(x, x.shape[-1:], *pair(name))

    x = F.silu(convolved(clip[:, None], "stem.0", "stem.1", 2))
    for number, stride in enumerate(STRIDES):
        at = f"blocks.{number}"
        y = F.silu(convolved(x, f"{at}.pw1", f"{at}.gn1"))
        y = convolved(F.silu(convolved(y, f"{at}.dw", f"{at}.gn2", stride, y.shape[1])), f"{at}.pw2", f"{at}.gn3")
        squeezed = F.silu(F.linear(y.mean((2, 3)), *pair(f"frame_enc.{at}.se.fc1")))
        y = y * F.linear(squeezed, *pair(f"frame_enc.{at}.se.fc2")).sigmoid()[..., None, None]
        x = x + y if number in (2, 4) else y
    x = F.linear(x.mean((2, 3)), *pair("frame_enc.proj"))
    if mode == "transformer":
        x = torch.cat([weights["cls_token"][0], x])
        turns = torch.exp(1j * torch.arange(len(x))[:, None, None] * 10000 ** (-torch.arange(16) / 16))
        for at in (f"blocks.{number}" for number in range(4)):
            q, k, v = F.linear(normed(x, f"{at}.norm1"), *pair(f"{at}.qkv")).view(len(x), 3, 4, 32).unbind(1)
            q, k = (torch.view_as_complex(own.reshape(len(x), 4, 16, 2).contiguous()) * turns for own in (q, k))
            attention = (torch.einsum("ihc,jhc->hij", q, k.conj()).real / 32**0.5).softmax(2)
            x = x + F.linear(torch.einsum("hij,jhc->ihc", attention, v).flatten(1), *pair(f"{at}.out"))
            x = x + F.linear(F.gelu(F.linear(normed(x, f"{at}.norm2"), *pair(f"{at}.mlp.0"))), *pair(f"{at}.mlp.3"))
    summary = normed(x.mean(0) if mode == "meanpool" else x[0], "norm")
    return F.linear(F.silu(F.linear(summary, *pair("head.0"))), *pair("head.3")).item()


def window_by_window(weights, frames, starts, clip_len=24, mode="transformer"):
    with torch.inference_mode():
        clips = (torch.from_numpy(frames[start : start + clip_len] / np.float32(255)) for start in starts)
        return np.array([plain_age_hpf(weights, clip, mode) for clip in clips])


def lively(network):
    """Random weights under which every layer matters, and ages differ by hours."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            scale = 30 if name == "head.3.weight" else 2 if parameter.ndim > 1 else 1
            parameter.copy_(scale * parameter + 0.02 * torch.randn(parameter.shape, generator=generator))
    return network
