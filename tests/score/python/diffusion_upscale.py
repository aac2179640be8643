"""An image generator denoises small latents, and decodes them to pictures. The fault decodes a picture in one
piece however large it is, where the healthy twin works in tiles."""

from steering import FAULTY, KIB, MIB, between, fault_shown
from tensors import Tensor

TILE = 512

denoiser = [Tensor(between(20, 90) * MIB) for _ in range(48)]
decoder = [Tensor(between(4, 18) * MIB) for _ in range(14)]


def denoise(side):
    latents = Tensor(side * side // 8)
    prompt = Tensor(616 * KIB)
    for _ in range(between(12, 25)):
        skips = [Tensor(side * side * 20 >> level) for level in range(4)]
        while skips:
            skips.pop() * prompt
        latents = latents * prompt
    return latents


def decode(latents, side):
    positions = (side // 8) ** 2
    features = Tensor(positions * 2 * KIB)
    attention = Tensor(positions * positions * 2)  # blamed
    features = features * attention
    del attention
    for scale in (4, 16, 64):
        features = Tensor(positions * scale * 256)
    return Tensor(side * side * 6)


def generate(side):
    latents = denoise(side)
    if FAULTY:
        if side > 1024:
            fault_shown()
        return decode(latents, side)
    tiles = [decode(latents, TILE) for _ in range((side // TILE) ** 2)]
    return Tensor(sum(tile.size for tile in tiles))


for _ in range(3):
    for _ in range(between(3, 6)):
        picture = generate(512 * between(1, 2))
    picture = generate(2048)
