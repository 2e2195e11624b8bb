"""Which names are those of images. It imports nothing heavy, since every command asks."""

from pathlib import Path

PHOTOGRAPHS = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pnm"}
SCENES = {".tif", ".tiff", ".jp2", ".img", ".bil", ".bip", ".bsq"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in PHOTOGRAPHS | SCENES
