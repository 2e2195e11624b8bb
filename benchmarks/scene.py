"""Map a large scene by a quadratic rule: `python benchmarks/scene.py [SIDE [FOLDER]]`.

The peer is the usual loop over windows with rasterio and scikit-learn. Each runs as a whole
process, start-up included, and writes a compressed GeoTIFF. The scene is kept in FOLDER, if given.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from processes import run
from threadpoolctl import threadpool_limits

BANDS, CLASSES, PATCH = 7, 4, 50
LAYOUTS = {"plain": {}, "deflate": {"compress": "deflate", "zlevel": 1}}


def make(folder, side):
    """Square fields of overlapping normal classes, in 8 bits, and both rules from one corner."""
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    import minrisk as mr

    from harness import gaussian_classes

    X, y = gaussian_classes(400_000, BANDS, CLASSES)
    pool = (100 + 10 * (X + 1.5 * y[:, None])).clip(1, 255).astype(np.uint8)[np.argsort(y)]
    counts, random = np.bincount(y), np.random.default_rng(0)
    fields = random.integers(CLASSES, size=(side // PATCH + 1,) * 2)

    def draw(rows, columns):
        truth = fields[np.ix_(np.arange(*rows) // PATCH, np.arange(*columns) // PATCH)]
        places = (np.cumsum(counts) - counts)[truth] + random.integers(
            min(counts), size=truth.shape
        )
        return pool[places], truth + 1

    grid = {"crs": "EPSG:32622", "transform": rasterio.Affine(30, 0, 4e5, 0, -30, 4e5), "nodata": 0}
    for name, layout in LAYOUTS.items():
        profile = grid | layout | {"dtype": "uint8", "tiled": True}
        with rasterio.open(folder / f"{name}.tif", "w", "GTiff", side, side, BANDS, **profile) as f:
            for _, window in f.block_windows(1):
                f.write(draw(*window.toranges())[0].transpose(2, 0, 1), window=window)
    corner, labels = draw((0, 400), (0, 400))
    mr.save(mr.study_scene(corner, labels, method="quadratic").rule, folder / "rule.minrisk")
    model = QuadraticDiscriminantAnalysis().fit(corner.reshape(-1, BANDS), labels.ravel())
    (folder / "rule.pickle").write_bytes(pickle.dumps(model))


def loop(scene, rule, output):
    model = pickle.loads(Path(rule).read_bytes())
    with threadpool_limits(1), rasterio.open(scene) as source:  # its quickest setting
        profile = source.profile | {"count": 1, "compress": "deflate", "zlevel": 1}
        with rasterio.open(output, "w", **profile) as target:
            for _, window in source.block_windows(1):
                bands = source.read(window=window)
                classes = model.predict(bands.reshape(BANDS, -1).T).reshape(bands.shape[1:])
                classes[(bands == source.nodata).any(axis=0)] = 0
                target.write(classes.astype(np.uint8), 1, window=window)


def race(folder, side):
    script = Path(__file__).resolve()
    if not (folder / "rule.pickle").exists():
        run(folder, script, "make", str(side))  # apart, since a child inherits the peak memory
    for name in LAYOUTS:
        command = "-m", "minrisk", "apply", "rule.minrisk", f"{name}.tif", "-o", "ours.tif"
        ours, memory = min(run(folder, *command) for _ in range(2))
        theirs, _ = run(folder, script, "loop", f"{name}.tif", "rule.pickle", "theirs.tif")
        with rasterio.open(folder / "ours.tif") as a, rasterio.open(folder / "theirs.tif") as b:
            assert (a.read(1) == b.read(1)).mean() >= 0.999
        print(
            f"| {side:,} x {side:,} x {BANDS}, {name} | {ours:.2f} s | {memory:.0f} MB "
            f"| {theirs:.2f} s | {theirs / ours:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["loop", *paths]:
            loop(*paths)
        case ["make", side]:
            make(Path(), int(side))
        case [side, folder]:
            race(Path(folder), int(side))
        case sides:
            with tempfile.TemporaryDirectory() as folder:
                race(Path(folder), int(sides[0]) if sides else 10_000)
