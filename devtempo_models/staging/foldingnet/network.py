"""The graph encoder, the two folds and the regression. Clouds of a batch may differ in size; none is padded."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn

from devtempo_models.staging.foldingnet.neighbours import nearest
from devtempo_models.staging.foldingnet.recipe import CODE_SIZE, FoldingRecipe


def perceptron(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    for linear in layers[::2]:
        # With PyTorch's own first weights, so many layers without normalisation give every cloud one code.
        nn.init.kaiming_uniform_(torch.as_tensor(linear.weight), nonlinearity="relu")
    return nn.Sequential(*layers[:-1])


def sphere(count: int) -> torch.Tensor:
    """Evenly covered, by Fibonacci's spiral."""
    index = torch.arange(count) + 0.5
    height, angle = 1 - 2 * index / count, torch.pi * (3 - 5**0.5) * index
    ring = (1 - height**2).sqrt()
    return torch.stack([ring * angle.cos(), ring * angle.sin(), height], dim=1)


class Encoder(nn.Module):
    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k
        self.points = perceptron(12, 64, 64, 64)
        self.first_graph, self.second_graph = perceptron(64, 128), perceptron(128, 1024)
        self.code = perceptron(1024, 512, CODE_SIZE)

    def forward(self, clouds: Sequence[torch.Tensor]) -> torch.Tensor:
        inputs, graphs, start = [], [], 0
        for cloud in clouds:
            rows = nearest(cloud, cloud, self.k)
            around = cloud[rows] - cloud[rows].mean(dim=1, keepdim=True)
            inputs.append(torch.cat([cloud, (around.mT @ around).flatten(1) / rows.shape[1]], dim=1))
            # A maximum does not mind neighbours that repeat.
            graphs.append(start + rows[:, torch.arange(self.k) % rows.shape[1]])
            start += len(cloud)
        graph = torch.cat(graphs)
        features = self.points(torch.cat(inputs)).relu()
        features = _most_around(self.first_graph(_most_around(features, graph)).relu(), graph)
        pooled = [self._most(own) for own in torch.split(features, [len(cloud) for cloud in clouds])]
        return torch.as_tensor(self.code(torch.stack(pooled)))

    def _most(self, features: torch.Tensor) -> torch.Tensor:
        """The widest layer and its maximum. Only the winning points need a gradient, which spares most of the work."""
        weight, bias = (torch.as_tensor(own) for own in self.second_graph.parameters())
        with torch.no_grad():
            winners = (weight @ features.T).max(dim=1).indices
        return (features.index_select(0, winners) * weight).sum(dim=1) + bias


def _most_around(features: torch.Tensor, graph: torch.Tensor) -> torch.Tensor:
    return nn.functional.embedding_bag(graph, features, mode="max")


class Fold(nn.Module):
    """A perceptron of a code joined to a point. The code's share of the first layer is worked out once a cloud."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_code, self.of_point = nn.Linear(CODE_SIZE, width), nn.Linear(3, width, bias=False)
        self.rest = perceptron(width, width, 3)

    def forward(self, codes: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(self.rest((self.of_code(codes)[:, None] + self.of_point(points)).relu()))


class Autoencoder(nn.Module):
    sphere: torch.Tensor

    def __init__(self, recipe: FoldingRecipe) -> None:
        super().__init__()
        self.encoder = Encoder(recipe.graph_neighbours)
        self.folds = nn.ModuleList([Fold(recipe.fold_width), Fold(recipe.fold_width)])
        self.register_buffer("sphere", sphere(recipe.sphere_points), persistent=False)

    def forward(self, clouds: Sequence[torch.Tensor]) -> torch.Tensor:
        codes, points = self.encoder(clouds), self.sphere
        for fold in self.folds:
            points = fold(codes, points)
        return points


def regression() -> nn.Sequential:
    return perceptron(CODE_SIZE, 128, 64, 32, 16, 8, 1)
