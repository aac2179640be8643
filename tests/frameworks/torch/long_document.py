"""A small transformer gets too much to read. The arguments are its attention, batch and length."""

import sys

import torch
import transformers

config = transformers.LlamaConfig(hidden_size=256, intermediate_size=512, num_hidden_layers=1,
                                  num_attention_heads=8, vocab_size=1000)
model = transformers.AutoModel.from_config(config, attn_implementation=sys.argv[1]).cuda()
with torch.no_grad():
    model(torch.zeros(int(sys.argv[2]), int(sys.argv[3]), dtype=torch.long, device="cuda"))
