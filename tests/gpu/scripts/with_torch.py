"""PyTorch as people use it. A comment marks each line on which gputrace must find a fault."""

import collections
import os
import threading

import torch
from torch import nn
from torch.nn import functional

from scenario import MIB, STEPS, announce, chosen, digest

WIDTH, CLASSES, BATCH = 1024, 10, 256
LONG_RUN_STEPS = 2000
history = []


def announce_statistics(*results, **facts):
    torch.cuda.synchronize()
    if results:
        facts["digest"] = digest(*(result.detach().cpu().float().numpy() for result in results))
    statistics = torch.cuda.memory_stats()
    announce(allocations=statistics.get("allocation.all.allocated"),
             peak_used_bytes=statistics.get("allocated_bytes.all.peak"),
             peak_reserved_bytes=statistics.get("reserved_bytes.all.peak"),
             used_bytes=statistics.get("allocated_bytes.all.current"),
             reserved_bytes=statistics.get("reserved_bytes.all.current"), **facts)


def build_model():
    return nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH),
                         nn.LayerNorm(WIDTH), nn.Linear(WIDTH, CLASSES)).cuda()


def next_batch(size=BATCH):
    return torch.randn(size, WIDTH, device="cuda"), torch.randint(CLASSES, (size,), device="cuda")


def take_step(model, optimizer, inputs, labels):
    optimizer.zero_grad()
    loss = functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    return loss


def fit(model, sizes=(BATCH,) * STEPS):
    optimizer = torch.optim.AdamW(model.parameters())
    for size in sizes:
        take_step(model, optimizer, *next_batch(size))
    parameters = list(model.parameters())
    announce_statistics(*parameters, parameter_bytes=sum(parameter.nbytes for parameter in parameters))


def matmul():
    matrix = torch.randn(2048, 2048, device="cuda")
    announce_statistics(matrix @ matrix)


def training():
    fit(build_model())


def ragged():
    fit(build_model(), [16 + step * 379 % 2000 for step in range(STEPS)])


def lengthening():
    fit(build_model(), [64 * (step + 1) for step in range(STEPS)])


def compiled():
    fit(torch.compile(build_model()))


def convolutions():
    torch.backends.cudnn.benchmark = True
    model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 64, 3, stride=2),
                          nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, CLASSES)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(STEPS):
        take_step(model, optimizer, torch.randn(32, 3, 64, 64, device="cuda"),
                  torch.randint(CLASSES, (32,), device="cuda"))
    announce_statistics()


def autocast():
    model, scaler = build_model(), torch.amp.GradScaler()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(STEPS):
        inputs, labels = next_batch()
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = functional.cross_entropy(model(inputs), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    announce_statistics(*model.parameters())


def graphs():
    model, batch = build_model(), next_batch()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            take_step(model, optimizer, *batch)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    optimizer.zero_grad()
    with torch.cuda.graph(graph):
        take_step(model, optimizer, *batch)
    for _ in range(STEPS):
        batch[0].normal_()
        graph.replay()
    announce_statistics(*model.parameters())


def nccl():
    torch.distributed.init_process_group("nccl", init_method=f"file://{os.getcwd()}/group-{os.getpid()}",
                                         rank=0, world_size=1, device_id=torch.device("cuda", 0))
    fit(nn.parallel.DistributedDataParallel(build_model(), device_ids=[0]))
    torch.distributed.destroy_process_group()


def threads():
    model = build_model()

    def serve():
        with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(STEPS):
                model(next_batch()[0])

    torch.cuda.synchronize()
    workers = [threading.Thread(target=serve) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    announce_statistics()


def loader():
    model = build_model()
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randn(1280, WIDTH), torch.randint(CLASSES, (1280,)))
    batches = torch.utils.data.DataLoader(data, batch_size=64, num_workers=2, pin_memory=True)
    for _ in range(3):
        for inputs, labels in batches:
            take_step(model, optimizer, inputs.cuda(non_blocking=True), labels.cuda(non_blocking=True))
    announce_statistics()


def window():
    model, recent = build_model(), collections.deque(maxlen=10)
    with torch.no_grad():
        for _ in range(STEPS):
            recent.append(model(next_batch()[0]))
    announce_statistics()


def profiled():
    """PyTorch's profiler gets its memory events by the call that gputrace listens to."""
    model = build_model()
    with torch.profiler.profile(profile_memory=True) as profile:
        before = torch.cuda.memory_stats()["allocation.all.allocated"]
        for _ in range(5):
            model(next_batch()[0]).sum().backward()
        made = torch.cuda.memory_stats()["allocation.all.allocated"] - before
    seen = sum(event.name() == "[memory]" and event.device_type() == torch.autograd.DeviceType.CUDA
               and event.nbytes() > 0 for event in profile.profiler.kineto_results.events())
    assert seen == made, f"the profiler saw {seen} of {made} allocations"
    announce_statistics()


def build_language_model():
    """A small GPT-2 with random weights, since the machine may have no network."""
    import transformers

    return transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4, n_embd=256, n_head=4)).cuda()


def fine_tuning():
    model = build_language_model()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(20):
        tokens = torch.randint(1000, (8, 64 + step * 37 % 64), device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    announce_statistics()


def generating():
    prompts = torch.randint(1, 1000, (2, 8), device="cuda")
    tokens = build_language_model().eval().generate(prompts, min_new_tokens=STEPS, max_new_tokens=STEPS,
                                                    pad_token_id=0)
    announce_statistics(tokens)


def kept_losses():
    model = build_model()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(STEPS):
        inputs, labels = next_batch()
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(inputs), labels)  # planted: kept-losses
        loss.backward()
        optimizer.step()
        history.append(loss)
    announce_statistics()


def kept_outputs():
    model = build_model()
    with torch.no_grad():
        for _ in range(STEPS):
            history.append(model[0](next_batch()[0]))  # planted: kept-outputs
    announce_statistics()


def kept_gradients():
    model = build_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = model(next_batch()[0]).sum()
        loss.backward()  # planted: kept-gradients
        optimizer.step()
        history.append(model[0].weight.grad)
    announce_statistics()


def summed_loss():
    model, (inputs, labels) = build_model(), next_batch()
    history.append(0)
    for _ in range(STEPS):
        history[0] += functional.cross_entropy(model(inputs), labels)  # planted: summed-loss
    announce_statistics()


def run_long(kept):
    """Adds a tensor to `kept` in each step. One early batch is large, so the peak is folded too."""
    model = nn.Sequential(nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, CLASSES)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(LONG_RUN_STEPS):
        take_step(model, optimizer, *next_batch(64 * BATCH if step == 10 else BATCH))
        kept.append(torch.zeros(WIDTH, device="cuda"))  # planted: long-leak
    announce_statistics(kept_bytes=sum(tensor.nbytes for tensor in kept))


def long_training():
    run_long(collections.deque(maxlen=10))


def long_leak():
    run_long(history)


def caught_oom():
    """Shrinks a request that is larger than the card until it fits, and then trains."""
    size = 2 * torch.cuda.mem_get_info()[1]
    while True:
        try:
            torch.empty(size, dtype=torch.uint8, device="cuda")
            break
        except torch.cuda.OutOfMemoryError:
            size //= 256
    fit(build_model())


def fatal_oom():
    model = build_model()
    optimizer = torch.optim.AdamW(model.parameters())
    size = torch.cuda.mem_get_info()[1] // 40 // (2 * MIB) * (2 * MIB)
    # The step never fails first, since its blocks come from the cache.
    for _ in range(STEPS):
        take_step(model, optimizer, *next_batch())
        history.append(torch.empty(size, dtype=torch.uint8, device="cuda"))  # planted: fatal-oom


if __name__ == "__main__":
    torch.manual_seed(0)
    chosen(globals())()
