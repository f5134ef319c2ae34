"""Stands in for the GPU. Triton binds, specialises and compiles as ever, and only the launch itself is ours."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partialmethod
from operator import index
from typing import Any
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.errors import TritonError
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction, KernelInterface

from lanewise.api.errors import CannotRun
from lanewise.hardware.figures import Target
from lanewise.triton.checking import Launch, Options, checked
from lanewise.triton.tensors import array_of, for_triton, memory_of

MULTIPROCESSORS = 4  # Few, so that a persistent kernel goes round its loop at small sizes.
_COMPILE = JITFunction.run
_UNUSABLE = (OutOfResources, CompileTimeAssertionFailure, PTXASError)  # What the autotuner passes over.


class _Driver:
    """What Triton, and the code around a kernel, ask of `triton.runtime.driver.active`."""

    def __init__(self, target: Target) -> None:
        self.target, self.utils = target, self

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.target.cuda_arch, self.target.subgroup_size)

    def get_current_device(self) -> str:
        """A kernel keeps what it has compiled under this key, so a real device never sees ours."""
        return f"lanewise {self.target.name}"

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return __import__("torch").device("cpu")

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        shared, warp = self.target.shared_memory["cuda"].bytes, self.target.subgroup_size
        return {"max_shared_mem": shared, "multiprocessor_count": MULTIPROCESSORS, "warpSize": warp}


class Launcher:
    def __init__(self, options: Options, on_launch: Callable[[list[Launch]], None]) -> None:
        """`on_launch` is given one launch, or one for each configuration of an autotuned kernel."""
        self._options, self._on_launch = options, on_launch
        self._driver = _Driver(options.target)

    @contextmanager
    def installed(self) -> Iterator[None]:
        if triton.knobs.runtime.interpret:
            raise CannotRun("With TRITON_INTERPRET set, Triton compiles nothing that could be checked: unset it.")
        with ExitStack() as stack:
            stack.enter_context(patch.object(triton.runtime.driver, "_active", self._driver))
            stack.enter_context(patch.object(KernelInterface, "__getitem__", _with_grid))
            stack.enter_context(patch.object(JITFunction, "run", partialmethod(_method, self._launch)))
            stack.enter_context(patch.object(Autotuner, "run", partialmethod(_method, self._launch_each)))
            yield

    def _launch(self, kernel: Any, /, *args: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
        __tracebackhide__ = True
        try:
            bound = kernel.signature.bind(*args, **{k: v for k, v in keywords.items() if k in kernel.arg_names})
        except TypeError as error:
            raise TypeError(f"`{kernel.__name__}`: {error}") from None
        bound.apply_defaults()
        try:
            compiled = _COMPILE(kernel, *args, grid=grid, warmup=True, **keywords)
            if not warmup and compiled.metadata.shared > (most := self._options.target.shared_memory["cuda"].bytes):
                raise OutOfResources(compiled.metadata.shared, most, "shared memory")
        except (TritonError, RuntimeError, AssertionError, ValueError) as error:
            raise CannotRun(f"Triton refuses `{kernel.__name__}`: {error}") from error
        except KeyError as error:
            raise TypeError(f"`{kernel.__name__}`: {error.args[0]}") from None
        if not warmup:
            sides = _sides(grid(dict(bound.arguments)) if callable(grid) else grid)
            self._on_launch([checked(compiled, bound.arguments, sides, self._options)])
        return compiled

    def _launch_each(self, tuner: Any, /, *args: Any, **keywords: Any) -> Any:
        """Any configuration may be the fastest on some device."""
        __tracebackhide__ = True
        named = dict(zip(tuner.arg_names, args, strict=False))
        with patch.object(tuner, "nargs", named, create=True):
            configs = tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs
        launches, results, refusals = list[Launch](), [], []
        for config in configs:
            own = config.all_kwargs()
            with patch.object(self, "_on_launch", launches.extend), _prepared(config, named | keywords | own):
                try:
                    results.append(tuner.fn.run(*args, **keywords, **own))
                except CannotRun as error:
                    if not isinstance(error.__cause__, _UNUSABLE):
                        raise
                    refusals.append(error)
            for each in launches:
                each.config = each.config or config
        if not results:
            raise refusals[0]
        self._on_launch(launches)
        return results[0]


def _method(self: Any, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    __tracebackhide__ = True
    return function(self, *args, **keywords)


def _with_grid(kernel: Any, grid: Any) -> Callable[..., Any]:
    def launch(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        names = dict(enumerate(getattr(kernel, "arg_names", ())))
        positional = [for_triton(names.get(at, f"argument {at}"), each) for at, each in enumerate(args)]
        return kernel.run(*positional, grid=grid, warmup=False, **{k: for_triton(k, v) for k, v in keywords.items()})

    return launch


@contextmanager
def _prepared(config: Any, arguments: dict[str, Any]) -> Iterator[None]:
    """What its hook writes, as by clearing an output, lasts for this configuration alone."""
    if config.pre_hook is None:
        yield
        return
    memories = [memory_of(array_of(name, each)) for name, each in arguments.items() if hasattr(each, "data_ptr")]
    saved = [(each, each.copy()) for each in memories if each.flags.writeable]
    try:
        config.pre_hook(arguments)
        yield
    finally:
        for memory, before in saved:
            memory[:] = before


def _sides(grid: Any) -> list[int]:
    try:
        sides = [index(each) for each in grid]
    except TypeError:
        sides = []
    if not 0 < len(sides) <= 3 or min(sides) < 0:
        raise TypeError(f"a grid is a tuple of one to three counts, and this one is {grid!r}")
    if sides[0] >= 2**31 or max(sides[1:], default=0) >= 2**16:
        raise CannotRun(f"CUDA refuses the grid {tuple(sides)}: its limits are 2,147,483,647, 65,535 and 65,535.")
    return sides
