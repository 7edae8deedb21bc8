"""SOAP: Adam in the eigenvectors of each weight matrix's gradient covariances."""

import math
import re
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM, _MEMORY = 0.95, 0.99
_FIRST_REFRESHES, _REFRESH = (1, 4, 10, 20), 40
# A layer is cut into blocks no larger than this, since the work grows as the cube of their size.
_BLOCK_ROWS, _BLOCK_COLUMNS = 128, 256


class _Stack:
    """The state for weights `[matrix, row, column]`. Both moments are kept in the eigenbases."""

    def __init__(self, weights: Tensor) -> None:
        self.weights = weights
        self.first, self.second = torch.zeros_like(weights), torch.zeros_like(weights)
        count, *sizes = weights.shape
        self.covariances = [weights.new_zeros(count, size, size) for size in sizes]
        self.left, self.right = (torch.eye(n).to(weights).repeat(count, 1, 1) for n in sizes)

    def refresh(self) -> None:
        # In single precision the solver can fail on the repeated eigenvalues of early steps.
        finite = (c.double().nan_to_num() for c in self.covariances)
        left, right = (torch.linalg.eigh(c)[1].float() for c in finite)
        before, after = left.mT @ self.left, self.right.mT @ right
        self.first = before @ self.first @ after
        self.second = before.square() @ self.second @ after.square()
        self.left, self.right = left, right

    def direction(self, step: int, refresh: bool, epsilon: float) -> Tensor:
        gradient = self.weights.grad
        assert gradient is not None
        if step % 2 or step < _FIRST_REFRESHES[-1]:
            for covariance, side in zip(self.covariances, (gradient, gradient.mT), strict=True):
                covariance.baddbmm_(side, side.mT, beta=_MEMORY**2)
        if refresh:
            self.refresh()
        turned = self.left.mT @ gradient @ self.right
        self.first.lerp_(turned, 1 - _MOMENTUM)
        self.second.lerp_(turned.square(), 1 - _MEMORY)
        return self.left @ (self.first / (self.second.sqrt() + epsilon)) @ self.right.mT


class Soap:
    """Updates stacks of matrices, each `[matrix, row, column]`, from their gradients.

    Args:
        start: It is plain Adam before this step.
        epsilon: Gradients much smaller than this move nothing.
    """

    def __init__(
        self, stacks: Iterable[Tensor], weight_decay: float, start: int = 1, epsilon: float = 1e-12
    ) -> None:
        self._start, self._epsilon = start, epsilon
        self._stacks = [_Stack(weights) for weights in stacks]
        self._decay, self._steps = weight_decay, 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """One update at this learning rate."""
        self._steps += 1
        unbiased = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        due = self._steps in _FIRST_REFRESHES or self._steps % _REFRESH == 0
        refresh = due and self._steps >= self._start
        for stack in self._stacks:
            direction = stack.direction(self._steps, refresh, self._epsilon)
            stack.weights.mul_(1 - rate * self._decay).sub_(direction, alpha=rate * unbiased)


def _stacked_places(network: nn.Module) -> list[Tensor]:
    """Stacks of like blocks, as places in the vector of all the network's weights.

    A layer's weights and biases stand side by side as one matrix, as do an LSTM layer's four.
    """
    layers: dict[str, list[Tensor]] = {}
    first = 0
    for name, weight in network.named_parameters():
        places = torch.arange(first, first := first + weight.numel()).view(len(weight), -1)
        layers.setdefault(re.sub("(weight|bias)(_ih|_hh)?", "", name), []).append(places)
    alike: dict[torch.Size, list[Tensor]] = {}
    for matrix in (torch.cat(parts, dim=1) for parts in layers.values()):
        for rows in matrix.chunk(math.ceil(len(matrix) / _BLOCK_ROWS)):
            for block in rows.chunk(math.ceil(rows.shape[1] / _BLOCK_COLUMNS), dim=1):
                alike.setdefault(block.shape, []).append(block)
    return [torch.stack(blocks) for blocks in alike.values()]


class NetworkSoap:
    """SOAP for a network of ordinary layers, with its gradient clipped to norm 1."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self._weights, places = list(network.parameters()), _stacked_places(network)
        plain = nn.utils.parameters_to_vector(self._weights).detach()
        self._order = torch.cat([stack.flatten() for stack in places]).to(plain.device)
        self._back, self._sizes = self._order.argsort(), [w.numel() for w in self._weights]
        # The stacks, and their gradients, are views of these two vectors.
        self._values, self._gradient = plain[self._order], torch.zeros_like(plain)
        stacks, first = [], 0
        for stack in places:
            part = slice(first, first := first + stack.numel())
            stacks.append(self._values[part].view_as(stack))
            stacks[-1].grad = self._gradient[part].view_as(stack)
        # The eigenvectors of the first few gradients would be mostly rounding.
        self._soap = Soap(stacks, weight_decay, start=10, epsilon=1e-8)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """One update at this learning rate."""
        gradient = torch.cat([w.grad.flatten() for w in self._weights if w.grad is not None])
        torch.index_select(gradient, 0, self._order, out=self._gradient)
        self._gradient /= torch.linalg.vector_norm(gradient).clamp(min=1)
        self._soap.step(rate)
        parts = torch.split(self._values.index_select(0, self._back), self._sizes)
        for weight, part in zip(self._weights, parts, strict=True):
            weight.copy_(part.view_as(weight))
