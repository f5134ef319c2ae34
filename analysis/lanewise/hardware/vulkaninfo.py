"""Reads a device from the text that `vulkaninfo --show-all` prints."""

import re
from collections.abc import Callable
from typing import Any

from lanewise.hardware.figures import Target

# Banks, coalescing and lane layouts are not in the output, so they are borrowed from the vendor's nearest target.
NEAREST = {
    0x10DE: "nvidia-hopper",
    0x1002: "amd-rdna3",
    0x8086: "intel-xe2",
    0x13B5: "arm-mali",
    0x5143: "qualcomm-adreno",
    0x10005: "lavapipe",
}
COMPONENTS = {
    "BFLOAT16": "bf16",
    "FLOAT8_E4M3": "e4m3",
    "FLOAT8_E5M2": "e5m2",
    "FLOAT_E4M3": "e4m3",
    "FLOAT_E5M2": "e5m2",
    **{f"FLOAT{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"{sign}INT{bits}": f"{sign.lower()}{bits}" for sign in "SU" for bits in (8, 16, 32, 64)},
}
FIELD = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*)$", re.MULTILINE)
REPORTED = {"basis": "measured", "source": "vulkaninfo"}
TRUE = "true", "1"
ADVICE = "give the text that `vulkaninfo --show-all` prints"


def device_tables(text: str, built_in: Callable[[str], Target]) -> dict[str, Any]:
    """The tables of a device file. Of several devices, a GPU comes before a CPU, and then one that lists matrices."""
    devices = [
        part for part in re.split(r"^GPU\d+:$", text, flags=re.MULTILINE) if "maxComputeSharedMemorySize" in part
    ]
    if complaint := _other_format(text.lstrip(), bool(devices)):
        raise ValueError(f"{complaint}; {ADVICE}")
    device = min(devices, key=lambda each: ("PHYSICAL_DEVICE_TYPE_CPU" in each, "MSize" not in each))
    try:
        return _tables(device, built_in)
    except KeyError as missing:
        raise ValueError(f"this output of vulkaninfo has no {missing}; is it cut short?") from None


def _other_format(text: str, has_limits: bool) -> str | None:
    if text.startswith("{"):
        return "this is JSON, and `vulkaninfo --json` leaves out the matrix shapes"
    if text.lower().startswith("<!doctype html"):
        return "this is HTML, as from `vulkaninfo --html`"
    if not text:
        return "this is empty (`vulkaninfo --json` and `--html` write to a file, and print nothing)"
    if has_limits:
        return None
    if "deviceName" in text:
        return "this lists no limits, as from `vulkaninfo --summary`"
    return "this is neither a `.toml` device file nor the output of vulkaninfo"


def _tables(device: str, built_in: Callable[[str], Target]) -> dict[str, Any]:
    fields = _fields(device)
    size = int(fields["subgroupSize"])
    least, most = (int(fields.get(name, size)) for name in ("minSubgroupSize", "maxSubgroupSize"))
    others = [1 << power for power in range(8) if least <= 1 << power <= most and 1 << power != size]
    workgroup: dict[str, Any] = {"lanes": int(fields["maxComputeWorkGroupInvocations"])}
    if axes := re.search(r"maxComputeWorkGroupSize: count = 3\s+(\d+)\s+(\d+)\s+(\d+)", device):
        workgroup["axes"] = [int(length) for length in axes.groups()]
    shared: dict[str, Any] = {"bytes": int(fields["maxComputeSharedMemorySize"])}
    if reserved := fields.get("cooperativeMatrixWorkgroupScopeReservedSharedMemory"):
        shared |= {"reserved-bytes": int(reserved), "reserved-basis": REPORTED["basis"]}
    tables: dict[str, Any] = {
        "description": fields["deviceName"],
        "subgroup": {**REPORTED, "size": size, "other-sizes": others},
        "shared-memory": {"vulkan": REPORTED | shared},
        "workgroup": {"vulkan": REPORTED | workgroup},
    }
    if nearest := NEAREST.get(int(fields["vendorID"], 16)):
        tables["extends"] = nearest
    entries = [_fields(entry) for entry in re.split(r"(?=^[ \t]*MSize\b)", device, flags=re.MULTILINE)[1:]]
    products = [product for entry in entries if (product := _product(entry))]
    if not products and "_cooperative_matrix" in device:
        raise ValueError("this output lists no matrix shapes; run a current vulkaninfo with --show-all")
    matrices: dict[str, Any] = {**REPORTED, "products": products}
    if "VK_NV_cooperative_matrix2" in device:
        matrices["unlisted"] = _unlisted(fields, built_in(nearest) if nearest else None)
    if longest := int(fields.get("cooperativeMatrixFlexibleDimensionsMaxDimension", 0)):
        matrices["max-dimension"] = longest
    return tables | {"matrices": {"coopmat": matrices}}


def _unlisted(fields: dict[str, str], nearest: Target | None) -> list[str]:
    """The parts of VK_NV_cooperative_matrix2 that the device may have. vulkaninfo prints the shapes of neither."""
    known = nearest.matrices["coopmat"].products if nearest else ()
    # A vendor's driver that is known to have the extension without workgroup scope.
    lacks_scope = any(each.flexible for each in known) and not any(each.workgroup_lanes for each in known)
    features = {
        "flexible": fields.get("cooperativeMatrixFlexibleDimensions", "true"),
        "workgroup-scope": fields.get("cooperativeMatrixWorkgroupScope", "false" if lacks_scope else "true"),
    }
    return [name for name, value in features.items() if value in TRUE]


def _fields(text: str) -> dict[str, str]:
    """The first value of each name."""
    return {name: value.strip() for name, value in reversed(FIELD.findall(text))}


def _product(entry: dict[str, str]) -> dict[str, Any] | None:
    """None for an entry whose scope or types no source that we read can name."""
    roles = {"a": "AType", "b": "BType", "c": "CType", "result": "ResultType"}
    names = {
        role: COMPONENTS.get(re.sub(r"^.*COMPONENT_TYPE_|_(KHR|EXT|NV)$", "", entry[key]))
        for role, key in roles.items()
    }
    if None in names.values() or "SUBGROUP" not in entry["scope"]:
        return None
    return {
        "shapes": ["x".join(entry[f"{axis}Size"] for axis in "MNK")],
        "saturating": entry["saturatingAccumulation"] in TRUE,
        **{role: [name] for role, name in names.items()},
    }
