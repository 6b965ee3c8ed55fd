"""Writing a volume as OME-TIFF, with its voxel size in microns."""

from pathlib import Path
from typing import Any

from frame.image import Image
from frame.units import MM_IN


def write_ome_tiff(path: Path, image: Image) -> None:
    """All the frames, if it is a time series."""
    import tifffile

    volumes = image.frames or [image]
    metadata: dict[str, Any] = {"axes": "TZYX"}
    for axis, size in zip("XYZ", image.spacing / MM_IN["um"], strict=True):
        metadata |= {f"PhysicalSize{axis}": float(f"{size:.10g}"), f"PhysicalSize{axis}Unit": "µm"}
    if image.frames and image.frame_seconds:
        metadata |= {"TimeIncrement": image.frame_seconds, "TimeIncrementUnit": "s"}
    tifffile.imwrite(
        path,
        (plane for volume in volumes for plane in volume.array),
        shape=(len(volumes), *image.array.shape),
        dtype=image.array.dtype,
        ome=True,
        bigtiff=len(volumes) * image.array.nbytes > 1 << 31,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        # For programs that read no OME.
        resolution=tuple(MM_IN["cm"] / image.spacing[:2]),
        resolutionunit="CENTIMETER",
        metadata=metadata,
    )
