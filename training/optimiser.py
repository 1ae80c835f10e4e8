"""Muon for the weights and Adam for the biases, with each step replayed as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from .network import Network


def orthogonal(update: Tensor) -> Tensor:
    """Brings each matrix's singular values near 1, by Newton-Schulz steps."""
    update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = update @ update.mT
        update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
    return update


class Optimiser:
    """One network in training. `objective` draws a batch on the GPU, and gives its loss."""

    def __init__(self, network: Network, objective: Callable[[], Tensor], rate: float) -> None:
        self.network, self.objective, self.peak_rate = network, objective, rate
        self.momentum = torch.zeros_like(network.weights)
        self.rate, self.loss = network.biases.new_zeros(()), network.biases.new_zeros(())
        self.adam = torch.optim.Adam([network.biases], lr=self.rate, capturable=True, fused=True)
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            for _ in range(3):
                self.step()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.step()

    def step(self) -> None:
        weights, biases, loss = self.network.weights, self.network.biases, self.objective()
        slope, biases.grad = torch.autograd.grad(loss, [weights, biases])
        self.adam.step()
        with torch.no_grad():
            self.momentum.lerp_(slope, 0.05)
            weights -= self.rate * (orthogonal(slope.lerp(self.momentum, 0.95)) + 0.01 * weights)
            self.loss.lerp_(loss, 0.002)

    def advance(self, progress: float) -> None:
        """Queues one step. The rate rises quickly, and falls to 0 as `progress` reaches 1."""
        with torch.cuda.stream(self.stream):
            self.rate.fill_(self.peak_rate * min(50 * progress, 1 - progress))
            self.graph.replay()
