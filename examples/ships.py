"""Tell ships apart by the structure of their outlines, with one grammar a class in ships/.

It draws ships of any size and position, facing either way, with a rough outline on a noisy sea.
One of each kind is saved with its description, as tanker.png and so on.

    python examples/ships.py
"""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.draw import polygon2mask

import minrisk as mr


def arc(x, y, width, height):
    """Half an ellipse from left to right, above y or, with a negative height, below it."""
    angles = np.linspace(np.pi, 0, 30)
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


def hull(rng):
    """From the bow round to the stern, of a ship 100 long with its deck at height 0."""
    depth = rng.uniform(9, 13)
    return [(100, 0), (100 - depth, -depth), (rng.choice([0, depth]), -depth), (0, 0)]


def tanker(rng):
    height, tanks = rng.uniform(12, 18), rng.integers(1, 4)
    bridge = [(7, 0), (7, height), (18, height), (18, 0)]
    domes = [point for k in range(tanks) for point in arc(34 + 24 * k, 0, 8.5, 8.5)]
    return bridge + domes + hull(rng)


def ferry(rng):
    tiers, rise = rng.integers(2, 5), rng.uniform(6, 8)
    sides = np.linspace((10, 80), (40, 50), tiers)
    aft = [(x, rise * (k + up)) for k, x in enumerate(sides[:, 0]) for up in (0, 1)]
    fore = [(x, rise * (k + up)) for k, x in enumerate(sides[:, 1]) for up in (0, 1)]
    return aft + fore[::-1] + hull(rng)


def sailboat(rng):
    main, jib = rng.uniform(36, 44), rng.uniform(22, 28)
    sails = [(52 - main, 0), (52, main), (52, 0), (62, 0), (62, jib), (62 + jib, 0)]
    return sails[: rng.choice([3, 6])] + hull(rng)


SHIPS = {"ferry": ferry, "sailboat": sailboat, "tanker": tanker}


def photograph(points, rng, roughness=0.25):
    """A dark ship on a pale sea. The outline is off by about `roughness` in a length of 100."""
    scale, points = rng.uniform(2.5, 5.5), np.array(points)
    points = (points - (50, 15)) * (rng.choice([-1, 1]), -1) * scale
    points += rng.uniform((310, 170), (390, 250))
    inside = polygon2mask((420, 700), points[:, ::-1])
    waves = gaussian_filter(rng.normal(size=inside.shape), scale / 2)
    soft = gaussian_filter(inside.astype(float), scale / 2)
    inside = soft + np.clip(waves / waves.std() * roughness * 0.8, -0.45, 0.45) > 0.5
    return np.where(inside, 0.25, 0.75) + rng.normal(0, 0.04, inside.shape)


def main(count=20):
    rng = np.random.default_rng(0)
    grammars = mr.Grammars.read(Path(__file__).with_name("ships"), mirror=True)
    for kind, draw in SHIPS.items():
        found = [grammars.classify(photograph(draw(rng), rng)) for _ in range(count)]
        print(f"{sum(ship.predicted == kind for ship in found)} of {count} right, such as:")
        print(found[0], end="\n\n")
        mr.plots.description(found[0]).figure.savefig(f"{kind}.png")
    print(grammars.classify(photograph(arc(50, 0, 50, 25), rng)))


if __name__ == "__main__":
    main()
