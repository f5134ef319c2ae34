"""Shows what a front end made of a kernel, through the addresses that its lanes touch."""

import textwrap

from lanewise.config.settings import Settings
from lanewise.frontends.translation import Request
from lanewise.simulate.lanes import active, spread
from lanewise.source.files import FileStore
from support import analyse


def request(source, suffix, memory=None, **settings):
    files = FileStore()
    path = f"/kernels/kernel{suffix}"
    files.overlay[path] = source
    return Request(files.read(path), Settings(**settings), files, {} if memory is None else memory)


def cuda(body, before="", threads=4, parameters="float* data, int n"):
    launch = f"void host({parameters}) {{ kernel<<<1, {threads}>>>(data, n); }}"
    return f"{textwrap.dedent(before)}\n__global__ void kernel({parameters}) {{{textwrap.dedent(body)}}}\n{launch}\n"


def touched(source, suffix=".comp", **settings):
    """For each shared access of the first run: its kind, its width, and the active lanes' byte offsets."""
    _, analysis = analyse(source, suffix, **settings)
    [variant] = analysis.variants
    assert [finding.message for finding in variant.translation.findings] == []
    kernel = variant.kernels[0]
    lanes = kernel.program.lanes
    return [
        (event.node.kind, event.node.type.size, spread(event.address, lanes)[active(event.mask, lanes)].tolist())
        for event in kernel.simulation.runs[0].events
        if getattr(event, "region", None) in kernel.program.memory.shared
    ]


def index(source, suffix=".comp", **settings):
    """The elements that the lanes touch in the last shared access."""
    _, width, offsets = touched(source, suffix, **settings)[-1]
    return [offset // width for offset in offsets]
