"""What the tests of TensorFlow's, JAX's and CuPy's pools share."""
from dataclasses import dataclass

from harness import only, top


@dataclass
class Usage:
    allocations: int = 0
    in_use: int = 0
    peak: int = 0


def pool_events(rig, pool):
    return [event for event in rig.events() if event["call"] == f"{pool}'s allocator"]


def usage_by_device(events):
    """Adds up a pool's events. Every free must be of a live block."""
    usage, sizes = {}, {}
    for event in events:
        device = usage.setdefault(event["device"], Usage())
        if event["event"] == "allocate":
            assert event["handle"] not in sizes
            sizes[event["handle"]] = event["bytes"]
            device.allocations += 1
            device.in_use += event["bytes"]
            device.peak = max(device.peak, device.in_use)
        elif event["event"] == "release":
            device.in_use -= sizes.pop(event["handle"])
    return usage


def marked_line(script, marker):
    (number,) = [n for n, line in enumerate(script.read_text().splitlines(), 1) if f"# {marker}" in line]
    return number


def failing(rig):
    """The kind, the pool and the user's line of each finding that fails the gate."""
    return sorted((finding["kind"], finding.get("pool"), top(finding)["line"])
                  for finding in rig.json("check")["findings"] if finding["fails"])


def fatal_line(rig, pool):
    """The user's line of the one request that ended the program, which must be put down to `pool`."""
    finding = only(rig.json("check"), "fatal")
    assert finding["fails"] and f'in pool "{pool}"' in finding["message"]
    return top(finding)["line"]


def failures(events):
    """The device, the bytes and the user's line of each request that the pool refused."""
    return [(event["device"], event["bytes"], top(event)["line"]) for event in events if event["result"]]
