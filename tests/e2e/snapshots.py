"""Makes PyTorch snapshots with Python's own pickle, and checks what PyTorch's viewers need of one."""
import pickle
import pickletools

# The viewer in the browser has an unpickler of its own, which knows these and a few more.
BROWSER_OPCODES = set("""PROTO FRAME STOP MARK MEMOIZE BINGET LONG_BINGET EMPTY_DICT EMPTY_LIST
    SETITEMS APPEND APPENDS BININT BININT1 BININT2 LONG1 SHORT_BINUNICODE BINUNICODE NEWTRUE NEWFALSE
    TUPLE2""".split())


def frames(*places):
    """Each place is "function file:line"."""
    return [{"name": name, "filename": place.split(":")[0], "line": int(place.split(":")[1])}
            for name, place in (text.rsplit(" ", 1) for text in places)]


class Snapshot:
    """One device's segments and history. With `recorded` off, the history does not show what happens."""

    def __init__(self, has_times=True):
        self.segments, self.blocks, self.history, self.recorded = {}, {}, [], True
        self.has_times = has_times

    def entry(self, action, stack=(), **fields):
        if self.has_times:
            fields["time_us"] = 1_700_000_000_000_000 + 1000 * len(self.history)
        if self.recorded:
            self.history.append({"action": action, "stream": 0, "frames": frames(*stack), **fields})

    def add_segment(self, address, size, *stack):
        self.segments[address] = size
        self.entry("segment_alloc", stack, addr=address, size=size)

    def free_segment(self, address):
        self.entry("segment_free", addr=address, size=self.segments.pop(address))

    def allocate(self, address, size, *stack, block_size=None):
        self.blocks[address] = (block_size or size, size, stack if self.recorded else ())
        self.entry("alloc", stack, addr=address, size=size)
        return address

    def free(self, address):
        size = self.blocks.pop(address)[1]
        self.entry("free_requested", addr=address, size=size)
        self.entry("free_completed", addr=address, size=size)

    def segment(self, start, size):
        blocks, at = [], start
        for address in sorted(address for address in self.blocks if start <= address < start + size):
            block_size, requested, stack = self.blocks[address]
            blocks.append({"size": address - at, "state": "inactive", "frames": []})
            blocks.append({"size": block_size, "requested_size": requested, "state": "active_allocated",
                           "frames": frames(*stack)})
            at = address + block_size
        blocks.append({"size": start + size - at, "state": "inactive", "frames": []})
        return {"device": 0, "address": start, "total_size": size, "stream": 0, "segment_pool_id": (0, 0),
                "blocks": [block for block in blocks if block["size"]]}

    def data(self):
        return {"segments": [self.segment(*segment) for segment in self.segments.items()],
                "device_traces": [self.history]}

    def write(self, path, protocol=None):
        path.write_bytes(pickle.dumps(self.data(), protocol))
        return path


def undo(entry, pages, blocks):
    """`pages` maps the start of each stretch of segments to its end."""
    action, start = entry["action"], entry.get("addr")
    if action in ("alloc", "free_completed"):
        end = start + entry["size"]
        assert any(low <= start and end <= high for low, high in pages.items()), entry
        if action == "alloc":
            assert blocks.pop(start) == end
        else:
            assert not any(low < end and start < high for low, high in blocks.items()), entry
            blocks[start] = end
    elif action in ("segment_alloc", "segment_map"):
        end = start + entry["size"]
        assert not any(low < end and start < high for low, high in blocks.items()), entry
        [(low, high)] = [(low, high) for low, high in pages.items() if low <= start and end <= high]
        assert action == "segment_map" or (low, high) == (start, end)
        del pages[low]
        pages.update({a: b for a, b in ((low, start), (end, high)) if a < b})
    elif action in ("segment_free", "segment_unmap"):
        end = start + entry["size"]
        assert not any(low < end and start < high for low, high in pages.items()), entry
        if action == "segment_unmap":
            end = pages.pop(end, end)
            start = next((low for low, high in pages.items() if high == start), start)
        pages[start] = end


def viewed(data):
    """Goes back through each history from the state at the end, as the browser's viewer does. That fails if a
    block ever lies outside the segments. Returns the snapshot, and each device's curve of
    (used, reserved)."""
    assert {opcode.name for opcode, _, _ in pickletools.genops(data)} <= BROWSER_OPCODES
    snapshot, curves = pickle.loads(data), []
    for device, history in enumerate(snapshot["device_traces"]):
        pages, blocks = {}, {}
        for segment in (segment for segment in snapshot["segments"] if segment["device"] == device):
            at = segment["address"]
            pages[at] = at + segment["total_size"]
            for block in segment["blocks"]:
                assert block["address"] == at
                at += block["size"]
                if block["state"] == "active_allocated":
                    blocks[block["address"]] = at
            assert at == pages[segment["address"]]
        curve = []
        for entry in reversed(history):
            curve.append(tuple(sum(end - start for start, end in both.items()) for both in (blocks, pages)))
            undo(entry, pages, blocks)
        curves.append(curve[::-1])
    return snapshot, curves
