"""A training step of each network, against the paper's recipe written plainly."""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import timm
import torch
from torch import nn

from benchmarks.harness import report, seconds
from devtempo_models.learning.backbones import device
from devtempo_models.learning.inference import in_batches
from devtempo_models.learning.workshop import Workshop
from devtempo_models.segmentation.rings import shrink
from devtempo_models.simulation.epiboly import Epiboly
from devtempo_models.simulation.well import Planted, Well, draw_well
from devtempo_models.staging.foldingnet import recipe as folding
from devtempo_models.staging.foldingnet.teaching import trained_coder
from devtempo_models.staging.interface import Pictures, ReferenceEmbryo
from devtempo_models.staging.twin import recipe as twin
from devtempo_models.staging.twin.network import Trunk
from devtempo_models.staging.twin.teaching import trained_members

N_STEPS = 4


class Timer:
    """Stands in for a progress bar, and notes when each step ends."""

    def __init__(self):
        self.ends_s = []

    def __call__(self, label, total):
        return self

    def __enter__(self):
        return self.advance

    def __exit__(self, *error):
        pass

    def advance(self, amount):
        if device() == "cuda":
            torch.cuda.synchronize()
        self.ends_s.append(time.perf_counter())

    @property
    def step_s(self):
        return float(np.median(np.diff(self.ends_s[-N_STEPS:])))


def our_step_s(train):
    with tempfile.TemporaryDirectory() as scratch:
        train(Workshop(Path(scratch), progress=(timer := Timer())))
    return timer.step_s


def plain_step_s(network, loss):
    optimiser, timer = torch.optim.Adam([own for own in network.parameters() if own.requires_grad], 1e-4), Timer()
    for _ in range(N_STEPS):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        timer.advance(1)
    return timer.step_s


def plain_twin_s(n_triplets):
    resnet = timm.create_model("resnet50", num_classes=0, global_pool="").requires_grad_(False).eval()
    resnet.layer4[1:].requires_grad_(True).train()
    head = [nn.Flatten(), nn.Linear(2048 * 49, 512), nn.ReLU(), nn.BatchNorm1d(512), nn.Linear(512, 256), nn.ReLU()]
    network = nn.Sequential(resnet, *head, nn.BatchNorm1d(256), nn.Linear(256, 256)).to(device())

    def loss():
        anchor, positive, negative = (network(torch.rand(n_triplets, 3, 224, 224).to(device())) for _ in range(3))
        return ((anchor - positive).square().sum(1) - (anchor - negative).square().sum(1) + 0.5).relu().mean()

    return plain_step_s(network, loss)


def twin_steps(n_triplets=16):
    embryos = []
    for seed in range(3):
        well = Well([Planted()], seed=seed)
        crops = [(shrink(frame, 224, 224) >> 4).astype(np.uint8) for frame in draw_well(well)]
        pictures = Pictures(str(seed), np.zeros((len(crops), 1)), lambda rows, own=crops: [own[row] for row in rows])
        embryos.append(ReferenceEmbryo(pictures, 2 + well.elapsed_h))
    plain_s = plain_twin_s(n_triplets)
    short = {"batch": n_triplets, "triplets": N_STEPS * n_triplets, "epochs": 1, "members": 1}
    for preset, changes in {"paper": {"sampler": "v2"}, "default": {"views": 192}}.items():
        trunk = Trunk(twin.PRESETS[preset].model_copy(update=short | changes), None)
        step_s = our_step_s(lambda workshop, trunk=trunk: trained_members(trunk, embryos, [], 1 / 3, workshop))
        report(f"twin, preset {preset}: a step of {n_triplets} triplets", step_s, "plain", plain_s)
    crops = embryos[0].pictures.crops(range(48))
    recipe = twin.PRESETS["default"]
    view_s = seconds(in_batches, 48, lambda rows: trunk.inputs([crops[row] for row in rows]), trunk) / 48
    share_s = view_s * recipe.views * n_triplets / (recipe.triplets * recipe.epochs * recipe.members)
    report("  with its share of the frozen layers", step_s + share_s, "plain", plain_s)


class PlainFoldingNet(nn.Module):
    """Whole matrices of distances, gathered neighbours, and a copy of the code for each point."""

    def __init__(self, recipe):
        super().__init__()

        def layers(*sizes):
            return nn.Sequential(*[own for pair in pairwise(sizes) for own in (nn.Linear(*pair), nn.ReLU())][:-1])

        self.recipe, self.sphere = recipe, nn.Buffer(nn.functional.normalize(torch.randn(recipe.sphere_points, 3)))
        self.points, self.first, self.second = layers(12, 64, 64, 64), layers(64, 128), layers(128, 1024)
        self.code = layers(1024, 512, 256)
        self.folds = nn.ModuleList(layers(259, recipe.fold_width, recipe.fold_width, 3) for _ in range(2))

    def forward(self, clouds):
        graph = torch.cdist(clouds, clouds).topk(self.recipe.graph_neighbours, largest=False).indices
        rows = torch.arange(len(clouds))[:, None, None]
        around = clouds[rows, graph] - clouds[rows, graph].mean(2, keepdim=True)
        state = self.points(torch.cat([clouds, (around.mT @ around).flatten(2)], 2)).relu()
        state = self.first(state[rows, graph].max(2).values).relu()
        codes = self.code(self.second(state[rows, graph].max(2).values).max(1).values)
        points = self.sphere.expand(len(clouds), -1, -1)
        for fold in self.folds:
            points = fold(torch.cat([codes[:, None].expand(-1, len(self.sphere), -1), points], 2))
        distances, k = torch.cdist(clouds, points), self.recipe.loss_neighbours
        return sum(distances.topk(k, axis, largest=False).values.mean() for axis in (1, 2))


def folding_steps(batch=8):
    clouds = [own for own in Epiboly(0).recording(interval_min=30) if len(own) >= 4096]
    recipe = folding.PRESETS["paper"].model_copy(update={"batch": batch, "clouds": N_STEPS * batch, "epochs": 1})
    given = torch.tensor(np.array([own[:4096] / 300 for own in clouds[:batch]]), dtype=torch.float32).to(device())
    plain = PlainFoldingNet(recipe).to(device())
    plain_s = plain_step_s(plain, lambda: plain(given))
    step_s = our_step_s(lambda workshop: trained_coder(recipe, clouds, workshop))
    report(f"foldingnet, preset paper: a step of {batch} clouds", step_s, "plain", plain_s)
