"""Tests for the pytest plugin to judge. Each is the first use of the device, of cuBLAS and of autograd."""

import pytest
import torch

from scenario import MIB

history = []


def train():
    model = torch.nn.Linear(1024, 1024).cuda()
    model(torch.ones(256, 1024, device="cuda")).sum().backward()


@pytest.mark.gpu_limit_leaks("1 MiB")
def test_healthy():
    train()


@pytest.mark.gpu_limit_leaks("1 MiB")
def test_leak():
    train()
    history.append(torch.zeros(64 * MIB, dtype=torch.uint8, device="cuda"))  # planted: leak
