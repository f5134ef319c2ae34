"""Reads a device from the text that `vulkaninfo --show-all` prints."""

import re
from typing import Any

# Banks, coalescing and lane layouts are not in the output, so they are borrowed from the vendor's nearest target.
NEAREST = {
    0x10DE: "nvidia-hopper",
    0x1002: "amd-rdna3",
    0x8086: "intel-xe2",
    0x13B5: "arm-mali",
    0x5143: "qualcomm-adreno",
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


def device_tables(text: str) -> dict[str, Any]:
    """The tables of a device file. Of several devices: the first that lists matrices, else the first."""
    devices = [
        part for part in re.split(r"^GPU\d+:$", text, flags=re.MULTILINE) if "maxComputeSharedMemorySize" in part
    ]
    if not devices:
        raise ValueError("this is neither a `.toml` device file nor the text that `vulkaninfo --show-all` prints")
    device = next((each for each in devices if "MSize" in each), devices[0])
    try:
        return _tables(device)
    except KeyError as missing:
        raise ValueError(f"this output of vulkaninfo has no {missing}; is it cut short?") from None


def _tables(device: str) -> dict[str, Any]:
    fields = _fields(device)
    size = int(fields["subgroupSize"])
    least, most = (int(fields.get(name, size)) for name in ("minSubgroupSize", "maxSubgroupSize"))
    others = [1 << power for power in range(8) if least <= 1 << power <= most and 1 << power != size]
    workgroup: dict[str, Any] = {"lanes": int(fields["maxComputeWorkGroupInvocations"])}
    if axes := re.search(r"maxComputeWorkGroupSize: count = 3\s+(\d+)\s+(\d+)\s+(\d+)", device):
        workgroup["axes"] = [int(length) for length in axes.groups()]
    shared = {
        "bytes": int(fields["maxComputeSharedMemorySize"]),
        "reserved-bytes": int(fields.get("cooperativeMatrixWorkgroupScopeReservedSharedMemory", 0)),
    }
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
    if products and "VK_NV_cooperative_matrix2" in device:
        # vulkaninfo does not print the flexible granularities, so assume the most that they could allow.
        flexible = [product | {"flexible": True} for product in products]
        products += flexible + [product | {"workgroup-lanes": [32, 64, 128, 256]} for product in flexible]
    if products or "_cooperative_matrix" not in device:
        tables["matrices"] = {"coopmat": {**REPORTED, "products": products}}
    else:
        raise ValueError("this output lists no matrix shapes; run a current vulkaninfo with --show-all")
    return tables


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
        "saturating": entry["saturatingAccumulation"] in ("true", "1"),
        **{role: [name] for role, name in names.items()},
    }
