"""Sort ash from birch on a belt, by camera.

It draws the pictures itself, into wood/CLASS/ to learn from and new-wood/CLASS/ to test on. Ash is
mostly darker and has more grain, but neither tells the two apart alone. The light is uneven, the
pictures are JPEG, and some pieces are half out of view. A mixed load goes in belt.jpg.

    python examples/wood.py
    python examples/wood.py --draw 10    # only draw, so many pictures of each kind
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import minrisk as mr

KINDS = {"ash": (0.56, 0.075), "birch": (0.68, 0.040)}  # mean brightness and depth of grain
Y, X = np.mgrid[:200, :400]


def piece(kind, centre, rng):
    """Where a piece lies, and its brightness there."""
    angle, (brightness, grain) = rng.uniform(0, np.pi), KINDS[kind]
    turned = (X - centre[0] + 1j * (Y - centre[1])) * np.exp(1j * angle)
    along, across = turned.real, turned.imag
    inside = (abs(along) < rng.uniform(36, 52)) & (abs(across) < rng.uniform(15, 24))
    waver = 1.5 * np.sin(along / rng.uniform(12, 30) + rng.uniform(0, 6))
    rings = gaussian_filter(rng.normal(size=400), 1.5)
    rings = np.interp(2 * (across + waver), np.arange(-200, 200), rings / rings.std())
    depth = grain * rng.lognormal(0, 0.17)
    return inside, rng.normal(brightness, 0.045) + depth * rings / rings[inside].std()


def photograph(kinds, rng):
    """Up to three pieces on a dark belt, under a lamp that is off to one side."""
    belt = 0.2 + 0.012 * np.sin(X / 2) + 0.03 * gaussian_filter(rng.normal(size=X.shape), 1)
    scene = belt[..., None] * (0.9, 1.0, 1.05)
    for place, kind in enumerate(kinds):
        inside, wood = piece(kind, (70 + 130 * place, rng.uniform(40, 150)), rng)
        scene[inside] = wood[inside, None] * rng.normal((1.18, 1.02, 0.8), 0.02)
    light = 1 - 0.3 * ((X - rng.uniform(100, 300)) ** 2 + (Y - 100) ** 2) / 300**2
    scene = gaussian_filter(scene * light[..., None], (0.6, 0.6, 0))
    scene += rng.normal(0, 0.01, scene.shape)
    return Image.fromarray((255 * scene.clip(0, 1)).astype(np.uint8))


def draw(folder, pictures, seed):
    rng = np.random.default_rng(seed)
    for kind in KINDS:
        Path(folder, kind).mkdir(parents=True, exist_ok=True)
        for number in range(1, pictures + 1):
            photograph([kind] * 3, rng).save(Path(folder, kind, f"{number:02}.jpg"), quality=85)


def draw_all(pictures):
    draw("wood", pictures, seed=0)
    draw("new-wood", pictures // 2, seed=1)
    photograph(["ash", "birch", "ash"], np.random.default_rng(2)).save("belt.jpg", quality=85)


def main():
    draw_all(50)
    known, new = mr.Measuring().find_all("wood"), mr.measure("new-wood")
    for features in ["brightness"], ["graininess"], ["brightness", "graininess"]:
        rule = mr.study_objects(known, features=features, method="linear").rule
        print(f"By {' and '.join(features)}: {rule.test(new).error:.1%} of new pieces are wrong")
    study = mr.study_objects(known)
    print(f"By every measurement: {study.rule.test(new).error:.1%} of new pieces are wrong")
    mr.plots.objects(study.rule.inspect("belt.jpg")).figure.savefig("belt-annotated.png")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--draw", pictures]:
            draw_all(int(pictures))
        case _:
            main()
