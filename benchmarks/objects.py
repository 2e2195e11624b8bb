"""Measure and sort objects in pictures: `python benchmarks/objects.py [CASE...]`.

The peer is a plain scikit-image script with Otsu's threshold, `regionprops` and the same three
scales of texture. It then decides by scikit-learn, but draws nothing. Each runs as a whole
process, start-up included, and both must find the same number of objects.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import run

CASES = {  # pictures, height, width, and objects down and across
    "one": (1, 480, 640, 2, 3),
    "many": (50, 480, 640, 2, 3),
    "large": (1, 3000, 4000, 2, 3),
    "crowded": (1, 3000, 4000, 20, 25),
}


def picture(height, width, down, across, brightness, rng):
    """Grainy ellipses in a grid, on a dark belt."""
    from PIL import Image
    from skimage.draw import ellipse

    scene = np.full((height, width), 0.2, np.float32)
    cell = min(height / down, width / across)
    for y, x in np.ndindex(down, across):
        centre = (y + 0.5) * height / down, (x + 0.5) * width / across
        radii = cell * rng.uniform((0.36, 0.33), (0.45, 0.36))
        scene[ellipse(*centre, *radii, rotation=rng.uniform(-3, 3))] = rng.normal(brightness, 0.03)
    scene *= 1 + 0.08 * rng.standard_normal(scene.shape, np.float32)
    return Image.fromarray((scene[..., None] * np.float32([255, 230, 190])).astype(np.uint8))


def make(case):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    import minrisk as mr

    rng, (count, *layout) = np.random.default_rng(0), CASES[case]
    for folder, brightness, number, shape in [
        ("train/dark", 0.5, 3, CASES["one"][1:]),
        ("train/light", 0.65, 3, CASES["one"][1:]),
        ("new", 0.6, count, layout),
    ]:
        Path(folder).mkdir(parents=True)
        for k in range(number):
            picture(*shape, brightness, rng).save(f"{folder}/{k}.jpg", quality=90)
    mr.save(mr.study_objects("train", method="linear").rule, "rule.minrisk")
    X = np.vstack([plain(Path("train", kind)) for kind in ("dark", "light")])
    model = LinearDiscriminantAnalysis().fit(X, np.arange(len(X)) >= len(X) / 2)
    Path("rule.pickle").write_bytes(pickle.dumps(model))


def plain(folder):
    from skimage import color, filters, io, measure, morphology, util

    properties = "area", "perimeter", "feret_diameter_max", "axis_minor_length", "eccentricity"
    properties += "solidity", "area_filled", "moments_hu", "intensity_mean", "intensity_std"
    rows = []
    for path in sorted(folder.iterdir()):
        colours = util.img_as_float32(io.imread(path))
        grey = color.rgb2gray(colours)
        fine, middle, coarse = (filters.gaussian(grey, s, truncate=3) for s in (0.7, 2, 6))
        mask = middle > filters.threshold_otsu(middle)
        mask = morphology.remove_small_objects(mask, max_size=grey.size // 2000)
        mask = morphology.remove_small_holes(mask, max_size=grey.size // 2000)
        layers = np.dstack([colours, fine - middle, middle - coarse, filters.sobel(fine)])
        table = measure.regionprops_table(measure.label(mask), layers, properties)
        rows.append(np.column_stack(list(table.values())))
    return np.vstack(rows)


def race(case, folder):
    script, (count, height, width, down, across) = Path(__file__).resolve(), CASES[case]
    run(folder, script, "make", case)
    for ours, theirs in [
        ("measure new", "measure"),
        ("apply rule.minrisk new --no-annotate", "apply"),
    ]:
        time, memory = run(folder, "-m", "minrisk", *ours.split(), "-o", "ours.csv")
        peer_time, peer_memory = run(folder, script, theirs)
        lines = [len((folder / f"{n}.csv").read_text().splitlines()) for n in ("ours", "theirs")]
        assert lines[0] - 1 == lines[1] == count * down * across, lines
        print(
            f"| `{theirs}`, {count} of {width:,} x {height:,}, {lines[1]} objects | {time:.2f} s "
            f"| {memory:.0f} MB | {peer_time:.2f} s | {peer_memory:.0f} MB "
            f"| {peer_time / time:.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", case]:
            make(case)
        case ["measure"]:
            np.savetxt("theirs.csv", plain(Path("new")))
        case ["apply"]:
            model = pickle.loads(Path("rule.pickle").read_bytes())
            np.savetxt("theirs.csv", model.predict_proba(plain(Path("new"))))
        case cases:
            for case in cases or CASES:
                with tempfile.TemporaryDirectory() as folder:
                    race(case, Path(folder))
