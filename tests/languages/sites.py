"""Reads Python and Java frames out of findings."""

import json


def frames(finding, language):
    return [[frame["function"], frame["file"], frame["line"]]
            for frame in finding["stack"] if frame["lang"] == language]


def by_block_size(findings):
    """The programs give each call site a size of its own, so a size seen twice is a site split in two."""
    sizes = [finding["bytes"] // finding["count"] for finding in findings]
    assert len(sizes) == len(set(sizes))
    return dict(zip(sizes, findings))


def noted_stacks(output):
    """What the program itself says, by block size: one JSON object a line."""
    return {int(size): stack for line in output.splitlines() for size, stack in json.loads(line).items()}
