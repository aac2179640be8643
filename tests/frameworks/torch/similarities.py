"""One statement joins ever more embeddings, and compares each with all the others."""

import torch

embeddings = []
for epoch in range(16):
    embeddings.append(torch.zeros(512, 128))
    torch.cat([part.cuda() for part in embeddings]).mm(torch.zeros(128, 512 * (1 + epoch), device="cuda"))
