"""fetch_model.py: downloads the model that the tests use to $HF_HUB_CACHE, and prints its folder."""
from huggingface_hub import snapshot_download

FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json",
         "tokenizer_config.json", "vocab.json", "merges.txt"]

print(snapshot_download("distilbert/distilgpt2", revision="2290a62682d06624634c1f46a6ad5be0f47f38aa",
                        allow_patterns=FILES))
