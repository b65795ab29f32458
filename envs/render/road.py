"""What stands still: grass, trees, asphalt, edge lines, kerbs and the start line."""

import numpy as np
from scipy.spatial import KDTree

from srfgp.envs.render import theme
from srfgp.envs.render.camera import Camera, as_complex, circle, rectangle, ribbon
from srfgp.envs.scene import Scene
from srfgp.envs.tracks.track import Track

# Lengths are shares of the track's width, so that a model car's circuit looks like a full-size one.
BLOCK = 0.15  # along the track: one kerb stone
EDGE_LINE, KERB, VERGE = 0.025, 0.1, 0.35  # outward from the edge
KERB_RADIUS = 11.0  # corners tighter than this have kerbs
KERB_RUN_OUT = 3  # blocks before and after the corner
TREE_BLOCKS = 7  # blocks of track to a tree
TREE_OFFSETS, TREE_RADII = (1.4, 5.0), (0.16, 0.32)
MAX_BLOCKS = 100_000
CHEQUERS = 12  # across the start line
SOAKED = 0.3  # the loss of grip at which the road looks wettest
CROWN = circle(14)


def _asphalt(grip: float) -> np.ndarray:
    return theme.mix(theme.ASPHALT, theme.WET_ASPHALT, min(max((1 - grip) / SOAKED, 0), 1))


def _runs(indices: np.ndarray) -> list[np.ndarray]:
    """Rising indices, split into runs of at least two neighbours."""
    return [run for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if len(run) > 1]


class Road:
    """A track's shapes, worked out once."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.width = float(np.median(np.add(*track.widths(track.distances))))
        blocks = min(4 * int(track.length / (BLOCK * self.width) / 4 + 8), MAX_BLOCKS)
        distances = np.linspace(0, track.length, blocks, endpoint=False)
        points = track.points(distances)
        self.centre = as_complex(points)
        self._across = 1j * np.exp(1j * track.heading(distances))
        left, right = track.widths(distances)
        self._edges = self.centre + np.stack((left, -right)) * self._across
        self._outward = self.width * np.stack((self._across, -self._across))
        self._reach = max(left.max(), right.max()) + VERGE * self.width + 2 * track.length / blocks
        corner = np.abs(track.curvature(distances)) * KERB_RADIUS * self.width > 1
        self._kerbed = np.any([np.roll(corner, by) for by in range(-KERB_RUN_OUT, KERB_RUN_OUT + 1)], axis=0)
        self._trees, self._crowns = self._plant_trees(KDTree(points))

    def _plant_trees(self, road: KDTree) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        beside = rng.integers(len(self.centre), size=len(self.centre) // TREE_BLOCKS)
        offsets = rng.uniform(*TREE_OFFSETS, len(beside)) * rng.choice((-1, 1), len(beside))
        trees = self.centre[beside] + offsets * self.width * self._across[beside]
        trees = trees[road.query(np.column_stack((trees.real, trees.imag)))[0] > self._reach]
        radii = self.width * rng.uniform(*TREE_RADII, (len(trees), 1, 1))
        return trees, trees[:, None, None] + radii * np.stack((CROWN, 0.6 * CROWN - 0.2 + 0.2j))

    def draw(self, camera: Camera, scene: Scene) -> None:
        camera.canvas.pixels.fill(theme.GRASS)
        crowns = self._crowns[camera.sees(self._trees, self.width)]
        camera.fill(crowns.reshape(-1, len(CROWN)), np.tile(theme.TREES, len(crowns)))
        stretches = self._stretches(camera, scene.distance)
        for nodes in stretches:
            camera.fill(ribbon(*self._edges[:, nodes] + VERGE * self._outward[:, nodes]), theme.VERGE)
        for nodes in stretches:
            self._draw_stretch(camera, nodes, scene)
        self._draw_start_line(camera, scene.distance - scene.progress)

    def _stretches(self, camera: Camera, distance: float) -> list[np.ndarray]:
        """Runs of nodes in view. The car's own comes last, so that at a crossing it lies on top."""
        count = len(self.centre)
        opposite = int(distance / self.track.length * count) + count // 2
        seen = np.sort((np.flatnonzero(camera.sees(self.centre, self._reach)) - opposite) % count)
        if len(seen) == count:
            seen = np.arange(count + 2)  # the ends overlap, which hides the seam
        runs = _runs(seen)
        if len(runs) > 1 and runs[0][0] == 0 and runs[-1][-1] == count - 1:
            runs = [*runs[1:-1], np.concatenate((runs[-1], runs[0]))]
        runs.sort(key=lambda run: count // 2 in run)
        return [(run + opposite) % count for run in runs]

    def _draw_stretch(self, camera: Camera, nodes: np.ndarray, scene: Scene) -> None:
        edges, outward = self._edges[:, nodes], self._outward[:, nodes]
        outer = edges + KERB * outward
        stones = np.stack((edges[:, :-1], edges[:, 1:], outer[:, 1:], outer[:, :-1]), axis=-1)
        kerbed = self._kerbed[nodes[:-1]]
        colours = np.where(nodes[:-1][kerbed] % 2, theme.RED, theme.WHITE)
        camera.fill(stones[:, kerbed].reshape(-1, 4), np.concatenate((colours, colours)))
        camera.fill(ribbon(*edges + max(EDGE_LINE, camera.line / self.width) * outward), theme.WHITE)
        camera.fill(ribbon(*edges), _asphalt(scene.conditions.grip))
        distances = nodes * (self.track.length / len(self.centre))
        for start, length, grip in sorted(scene.wet_patches.tolist(), key=lambda patch: -patch[2]):
            for run in _runs(np.flatnonzero((distances - start) % self.track.length < length)):
                camera.fill(ribbon(*edges[:, run]), _asphalt(scene.conditions.grip * grip))
        dashes = nodes[1:-1][nodes[1:-1] % 4 == 0, None]
        dash = self.width * rectangle(-EDGE_LINE / 2, EDGE_LINE / 2, -BLOCK / 2, BLOCK / 2)
        camera.fill(self.centre[dashes] + dash * self._across[dashes], theme.MARKING)

    def _draw_start_line(self, camera: Camera, distance: float) -> None:
        node = round(distance / self.track.length * len(self.centre)) % len(self.centre)
        if camera.sees(self.centre[node], self._reach):
            left, right = self.track.widths(distance)
            start, end = as_complex(self.track.points([distance, distance], [-right, left]))
            column, row = np.divmod(np.arange(2 * CHEQUERS), 2)
            squares = (column + 1j * row)[:, None] + rectangle(0, 1, -1, 0)
            colours = np.where((column + row) % 2, theme.BLACK, theme.WHITE)
            camera.fill(start + squares * (end - start) / CHEQUERS, colours)
