"""A queue of keys for contrastive learning, which is cut along the wrong axis and so never gets shorter."""

import torch

from models import WIDTH, batch

encoder = torch.nn.Linear(WIDTH, 128).cuda()
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)
queue = torch.empty(128, 0, device="cuda")
for step in range(150):
    keys = encoder(batch(128)[0])
    optimizer.zero_grad()
    (keys @ queue).log_softmax(1).mean().backward()
    optimizer.step()
    queue = torch.cat([keys.detach().t(), queue], 1)[:8192]  # grows
