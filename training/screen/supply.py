"""Keeps the GPU's store of examples filled from every other core, while the networks are fitted."""

import mmap
import multiprocessing
import os
from collections import deque
from multiprocessing.pool import AsyncResult

import cv2
import numpy as np
import torch
from torch import Tensor

from .dice import Array, noise_bank
from .examples import example

CHUNK = 16
# For each part of an example, memory that is shared with the workers: a chunk for each slot.
SLOTS: list[Array] = []


def draw_chunk(slot: int, number: int, with_marks: bool) -> int:
    for index in range(CHUNK):
        for shared, part in zip(SLOTS, example(CHUNK * number + index, with_marks), strict=True):
            shared[slot, index] = part
    return slot


class Supply:
    """Holds the newest `capacity` examples. Make it before CUDA starts, since its workers are forked."""

    def __init__(self, capacity: int, device: str, first_chunk: int, with_marks: bool) -> None:
        cv2.setNumThreads(0)
        noise_bank()
        workers, parts = max(1, len(os.sched_getaffinity(0)) - 1), example(0, with_marks)
        self.with_marks = with_marks
        for part in parts:
            memory = mmap.mmap(-1, 4 * workers * CHUNK * part.size)
            SLOTS.append(np.frombuffer(memory, np.uint8).reshape(4 * workers, CHUNK, *part.shape))
        self.pool, self.asked, self.drawn = multiprocessing.get_context("fork").Pool(workers), first_chunk, 0
        self.pending: deque[AsyncResult[int]] = deque()
        for slot in range(4 * workers):
            self.ask(slot)
        self.capacity = capacity // CHUNK * CHUNK
        self.parts = [
            torch.zeros(self.capacity, *part.shape, dtype=torch.uint8, device=device) for part in parts
        ]
        self.held = torch.zeros((), device=device)

    def ask(self, slot: int) -> None:
        self.pending.append(self.pool.apply_async(draw_chunk, (slot, self.asked, self.with_marks)))
        self.asked += 1

    def collect(self, at_least: int = 0) -> None:
        """Takes in what is ready, and waits until there have been `at_least` examples."""
        while self.drawn < at_least or self.pending[0].ready():
            slot, start = self.pending.popleft().get(), self.drawn % self.capacity
            for part, shared in zip(self.parts, SLOTS, strict=True):
                part[start : start + CHUNK].copy_(torch.from_numpy(shared[slot]))
            self.drawn += CHUNK
            self.ask(slot)
        self.held.fill_(min(self.drawn, self.capacity))

    def choose(self, count: int, to_an_example: int = 1) -> Tensor:
        """Random indices of examples, or of things of which each example has several."""
        return (torch.rand(count, device=self.held.device) * (to_an_example * self.held - 0.5)).long()
