"""Fine-tunes the language model in the folder given for a few steps, and then decodes with it."""

import json
import sys

import torch
from transformers import AutoModelForCausalLM

model = AutoModelForCausalLM.from_pretrained(sys.argv[1]).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
model.train()
for step in range(12):
    tokens = torch.randint(50000, (2, 32 + 4 * step)).cuda()
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()

model.eval()
with torch.no_grad():
    outputs = model(tokens)
    for position in range(20):
        outputs = model(outputs.logits[:, -1:].argmax(-1), past_key_values=outputs.past_key_values)
print(json.dumps({"parameters": sum(parameter.numel() * 4 for parameter in model.parameters()),
                  "statistics": torch.cuda.memory_stats()}))
