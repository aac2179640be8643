"""Packs a synthetic trace's events, from the description in doc/format.md alone."""

import struct
from collections import defaultdict

from synthetic import number

PACKED_EVENTS, TICK, WORD = 2, 256, 1 << 64
COLUMNS = "leads", "timings", "long times", "stacks", "sizes", "steps", "distances", "rest"


class Packer:
    def __init__(self):
        self.columns = {name: bytearray() for name in COLUMNS}
        self.bits = []
        self.form_numbers, self.forms = {}, defaultdict(lambda: (0, 0, 0))
        self.successors, self.sizes = defaultdict(int), defaultdict(int)
        self.time = self.stack = self.thread = 0
        self.handles = [0]

    def value(self, column, value):
        if not value:
            self.columns[column].append(255)
            return
        zeros = max(nibbles for nibbles in range(4) if value % 16**nibbles == 0)
        value //= 16**zeros
        count = value.bit_length() - 1
        self.columns[column].append(64 * zeros + count)
        self.bits += [value >> bit & 1 for bit in range(count)]

    def difference(self, column, difference):
        difference = (difference + WORD // 2) % WORD - WORD // 2
        self.value(column, abs(difference))
        self.bits.append(int(difference < 0))

    def ticks(self, nanoseconds, all_set):
        if nanoseconds % TICK == 0 and nanoseconds // TICK < all_set:
            return nanoseconds // TICK
        self.value("long times", nanoseconds)
        return all_set

    def form(self, action, result, other, thread):
        form = self.form_numbers.setdefault(action, len(self.form_numbers) % 256)
        if form >= 7:
            self.columns["rest"].append(form)
        before, after = (*self.forms[form], self.thread), (action, result, other, thread)
        changed = [field for field in range(4) if before[field] != after[field]]
        if changed:
            self.columns["rest"].append(sum(1 << field for field in changed))
        for field in changed:
            if field == 2:
                self.difference("rest", other - before[field])
            else:
                self.value("rest", after[field])
        self.forms[form], self.thread = after[:3], thread
        return min(form, 7) + 8 * bool(changed)

    def add(self, event):
        time, handle, size, other, stack, thread, result, duration, action = struct.unpack("<4Q4IQ", event)
        lead = self.form(action, result, other, thread)
        self.columns["timings"].append(self.ticks(time - self.time, 31) << 3 | self.ticks(duration, 7))
        if self.successors[self.stack % 1024] != stack:
            self.value("stacks", stack)
            lead += 16
        if self.sizes[stack % 1024] != size:
            self.value("sizes", size)
            lead += 32
        if handle != self.handles[-1] and handle in self.handles[1:]:
            self.value("distances", self.handles[::-1].index(handle) + 1)
            lead += 128
        elif handle != self.handles[-1]:
            self.difference("steps", handle - self.handles[-1])
            lead += 64
        self.columns["leads"].append(lead)
        self.successors[self.stack % 1024], self.sizes[stack % 1024] = stack, size
        self.time, self.stack = time, stack
        self.handles.append(handle)

    def payload(self):
        bits = sum(bit << place for place, bit in enumerate(self.bits))
        columns = [*self.columns.values(), bits.to_bytes((len(self.bits) + 7) // 8 + 8, "little")]
        return b"".join([number(0), number(0), *(number(len(column)) for column in columns), *columns])


def packed(trace):
    """Moves the trace's events, at most 8,192, into one chunk of packed events, and returns the trace."""
    packer = Packer()
    for event in trace.events:
        packer.add(event)
    trace.chunks.append((PACKED_EVENTS, packer.payload()))
    trace.events = []
    return trace
