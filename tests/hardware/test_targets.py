import pickle
from pathlib import Path

import msgspec
import pytest

from lanewise.hardware.shapes import Support, supported_anywhere, type_support
from lanewise.hardware.targets import TargetError, load_target, tables_from_vulkaninfo, target_names
from lanewise.ir.types import F16, F32, Matrix, Scope, Use

MEASURED = Path(__file__).parent / "measured"
VULKANINFO = """\
Device Properties and Extensions:
=================================
GPU0:
\tvendorID          = 0x10005
\tdeviceName        = llvmpipe
\tmaxComputeSharedMemorySize = 32768
GPU1:
VkPhysicalDeviceProperties:
\tvendorID          = 0x1002
\tdeviceName        = Some Radeon
\tmaxComputeSharedMemorySize                      = 40960
\tmaxComputeWorkGroupInvocations                  = 512
\tmaxComputeWorkGroupSize: count = 3
\t\t512
\t\t512
\t\t64
\tsubgroupSize    = 64
\tminSubgroupSize = 32
\tmaxSubgroupSize = 64
\tVK_KHR_cooperative_matrix : extension revision 2
vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR:
\tVkCooperativeMatrixPropertiesKHR:
\t\tMSize                  = 16
\t\tNSize                  = 4
\t\tKSize                  = 8
\t\tAType                  = COMPONENT_TYPE_FLOAT16_KHR
\t\tBType                  = COMPONENT_TYPE_FLOAT16_KHR
\t\tCType                  = COMPONENT_TYPE_FLOAT32_KHR
\t\tResultType             = COMPONENT_TYPE_FLOAT32_KHR
\t\tsaturatingAccumulation = false
\t\tscope                  = SCOPE_SUBGROUP_KHR
"""


def matrix(rows, columns, use=Use.A, component=F16, scope=Scope.SUBGROUP, **more):
    return Matrix(component, scope, rows, columns, use, **more)


def load(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return load_target(str(tmp_path / name))


@pytest.mark.parametrize("name", target_names())
def test_every_built_in_figure_has_a_source(name):
    target = load_target(name)
    tables = [table for table in msgspec.structs.astuple(target)[6:] if table]
    figures = [each for table in tables for each in (table.values() if isinstance(table, dict) else [table])]
    assert target.name == name and target.description
    assert all(each.source for each in figures)
    assert name in ("nvidia-hopper", "lavapipe") or all(each.basis != "measured" for each in figures)
    assert pickle.loads(pickle.dumps(target)) == target


@pytest.mark.parametrize("name", target_names())
def test_an_nvidia_target_has_the_compute_capability_that_it_describes(name):
    target = load_target(name)
    assert (target.cuda_arch is not None) == name.startswith("nvidia")
    if "compute capability" in target.description:
        major, minor = divmod(target.cuda_arch, 10)
        assert f"{major}.{minor}" in target.description or f"{major}.x" in target.description


def test_a_device_file_has_only_the_compute_capability_that_it_states(tmp_path):
    text = 'version = 1\nextends = "nvidia-hopper"\n'
    assert load(tmp_path, "a.toml", text).cuda_arch is None
    assert load(tmp_path, "b.toml", text + "cuda-arch = 87").cuda_arch == 87


def test_placeholder_shapes_are_on_no_device():
    assert supported_anywhere(matrix(16, 8))
    assert supported_anywhere(matrix(8, 16, Use.ACCUMULATOR, F32))
    assert supported_anywhere(matrix(128, 64, scope=Scope.WORKGROUP))
    assert not supported_anywhere(matrix(4, 1))
    assert not supported_anywhere(matrix(0, 16))
    assert not supported_anywhere(matrix(16, 16, family="wmma", product=(16, 8, 16)))


def test_multiples_of_a_shape_need_flexible_dimensions():
    hopper = load_target("nvidia-hopper").matrices["coopmat"]
    assert type_support(hopper, matrix(32, 48)) is Support.FLEXIBLE
    assert type_support(hopper, matrix(32, 48, flexible=True)) is Support.YES
    assert type_support(hopper, matrix(2048, 16, flexible=True)) is Support.NO


def test_a_device_file_replaces_only_the_tables_that_it_has(tmp_path):
    text = 'version = 1\r\nextends = "nvidia-hopper"\r\n[shared-memory.vulkan]\r\nbytes = 16384\r\n'
    target = load(tmp_path, "mine.toml", text, "utf-8-sig")
    assert (target.name, target.shared_memory["vulkan"].bytes) == ("mine", 16384)
    assert target.shared_memory["cuda"].bytes == 227 * 1024
    assert target.banks.estimated


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_vulkaninfo_gives_the_device_that_has_matrices(tmp_path, encoding):
    target = load(tmp_path, "gpu.txt", VULKANINFO.replace("\n", "\r\n"), encoding)
    assert (target.description, target.subgroup_size, target.subgroup.other_sizes) == ("Some Radeon", 64, (32,))
    assert (target.shared_memory["vulkan"].bytes, target.workgroup["vulkan"].axes) == (40960, (512, 512, 64))
    assert type_support(target.matrices["coopmat"], matrix(8, 4, Use.B)) is Support.YES
    assert type_support(target.matrices["coopmat"], matrix(16, 16)) is Support.NO
    assert target.layouts.model == "rdna3"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "[subgroup]\nsize = 32", "has no version"),
        ("a.toml", "version = 2", "has version 2"),
        ("a.toml", "version = 1\n[subgroup]\nsize = 33", "subgroup.size"),
        ("a.toml", "version = 1\n[subgroup]\nsize = 32\nsizes = 1", "unknown field `sizes`"),
        ("a.toml", 'version = 1\nextends = "../a"', "`extends` must be one of"),
        ("a.toml", 'version = 1\nextends = "arm-mali"\nmatrices = 3', "matrices"),
        ("a.toml", "version = ", "a.toml"),
        ("a.txt", "hello", "neither"),
        ("a.json", '{"capabilities": {"maxComputeSharedMemorySize": 49152}}', "`vulkaninfo --json` leaves out"),
        ("a.txt", "", "`vulkaninfo --json` and `--html` write to a file"),
        ("a.txt", "GPU0:\n\tdeviceName = Some Radeon", "--summary"),
        ("a.txt", VULKANINFO[: VULKANINFO.index("\t\tBType")], "cut short"),
        ("a.txt", VULKANINFO[VULKANINFO.index("GPU1") : VULKANINFO.index("vkGet")], "--show-all"),
    ],
)
def test_a_bad_device_file_names_its_fault(tmp_path, name, text, cause):
    with pytest.raises(TargetError, match=cause):
        load(tmp_path, name, text)


def test_an_unknown_name_lists_the_targets():
    with pytest.raises(TargetError, match="amd-rdna3"):
        load_target("rdna3")


def dump(name):
    return (MEASURED / f"vulkaninfo-{name}.txt").read_text()


def fixed_products(target):
    products = [each for each in target.matrices["coopmat"].products if not each.flexible]
    return {(shape, a, c) for each in products for shape in each.shapes for a in each.a for c in each.c}


@pytest.mark.parametrize(("name", "built_in"), [("h100", "nvidia-hopper"), ("lavapipe", "lavapipe")])
def test_a_real_dump_gives_the_figures_of_its_device_and_no_others(tmp_path, name, built_in):
    imported, known = load(tmp_path, "gpu.txt", dump(name)), load_target(built_in)
    assert fixed_products(imported) == fixed_products(known)
    assert (imported.subgroup.size, imported.cuda_arch) == (known.subgroup.size, None)
    assert imported.shared_memory["vulkan"].bytes == known.shared_memory["vulkan"].bytes
    written = msgspec.toml.encode(tables_from_vulkaninfo(dump(name))).decode()
    assert not any(key in written for key in ("workgroup-lanes", "flexible = ", "reserved"))


def test_what_a_dump_leaves_out_is_unknown_or_an_estimate(tmp_path):
    h100, lavapipe = (load(tmp_path, f"{name}.txt", dump(name)) for name in ("h100", "lavapipe"))
    wide = matrix(128, 64, scope=Scope.WORKGROUP)
    assert type_support(h100.matrices["coopmat"], wide) is Support.UNKNOWN
    assert type_support(lavapipe.matrices["coopmat"], wide) is Support.NO
    assert type_support(h100.matrices["coopmat"], matrix(32, 48, flexible=True)) is Support.UNKNOWN
    assert type_support(h100.matrices["coopmat"], matrix(32, 48)) is Support.FLEXIBLE
    figures = h100.shared_memory["vulkan"]
    assert (figures.reserved_bytes, figures.reserved_basis) == (8192, "estimated")


def test_a_dump_that_has_more_to_say_is_believed(tmp_path):
    more = "cooperativeMatrixWorkgroupScopeReservedSharedMemory = 0\ncooperativeMatrixFlexibleDimensions = false\n"
    target = load(tmp_path, "gpu.txt", dump("h100") + more)
    assert target.shared_memory["vulkan"].reserved_bytes == 0
    assert type_support(target.matrices["coopmat"], matrix(32, 48, flexible=True)) is Support.NO


def test_a_gpu_is_taken_before_a_software_device(tmp_path):
    assert "H100" in load(tmp_path, "gpu.txt", dump("lavapipe") + dump("h100").replace("GPU0", "GPU1")).description


def test_a_file_from_the_first_importer_opens_whole(tmp_path):
    product = {"shapes": ["16x16x16"], "a": ["f16"], "c": ["f32"], "flexible": True, "workgroup-lanes": [32, 64]}
    tables = {
        "version": 1,
        "extends": "nvidia-hopper",
        "shared-memory": {"vulkan": {"bytes": 49152, "reserved-bytes": 0}},
        "matrices": {"coopmat": {"basis": "measured", "source": "vulkaninfo", "products": [product]}},
    }
    target = load(tmp_path, "old.toml", msgspec.toml.encode(tables).decode())
    assert target.shared_memory["vulkan"].reserved_bytes == 0
    assert type_support(target.matrices["coopmat"], matrix(32, 32, scope=Scope.WORKGROUP), 64) is Support.YES
