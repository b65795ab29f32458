"""Symmetric matrices stored as the square tiles of their lower triangle, shape (tiles, TILE, TILE).

An update is bound by memory traffic. This layout halves it and reads memory in order.
"""

import functools

import numpy as np

from srfgp.support.jit import formula, hot
from srfgp.support.simd import element, load, store, total, zeros

TILE = 16
AREA = TILE * TILE


@formula
def tile_index(row: int, column: int) -> int:
    """Where the tile at `row`, `column` (in tiles, column <= row) is stored."""
    return row * (row + 1) // 2 + column


def pack(matrix: np.ndarray) -> np.ndarray:
    """The tiles of a symmetric matrix whose size is a multiple of TILE."""
    count = len(matrix) // TILE
    return matrix.reshape(count, TILE, count, TILE).swapaxes(1, 2)[_lower(count)]


def unpack(tiles: np.ndarray) -> np.ndarray:
    count = int(np.sqrt(2 * len(tiles)))
    rows, columns = _lower(count)
    matrix = np.empty((count, TILE, count, TILE))
    matrix[columns, :, rows] = tiles.swapaxes(1, 2)
    matrix[rows, :, columns] = tiles
    return matrix.reshape(count * TILE, count * TILE)


@functools.cache
def _lower(count: int) -> tuple[np.ndarray, ...]:
    return np.tril_indices(count)


@hot
def multiply(tiles: np.ndarray, vector: np.ndarray, product: np.ndarray, partial: np.ndarray) -> float:
    """Write matrix @ vector into `product` and return vector @ product. `partial` is scratch, (AREA,)."""
    at = 0
    for row in range(0, len(vector), TILE):
        for r in range(TILE):
            store(partial, r * TILE, zeros(partial, TILE))
        for column in range(0, row, TILE):
            part, sums = load(vector, column, TILE), load(product, column, TILE)
            for r in range(TILE):
                entries = load(tiles, at + r * TILE, TILE)
                store(partial, r * TILE, load(partial, r * TILE, TILE) + entries * part)
                sums = sums + entries * element(vector, row + r)
            store(product, column, sums)
            at += AREA
        part = load(vector, row, TILE)
        for r in range(TILE):
            product[row + r] = total(load(partial, r * TILE, TILE) + load(tiles, at + r * TILE, TILE) * part)
        at += AREA
    return dot(vector, product)


@hot
def add_outer(tiles: np.ndarray, vector: np.ndarray, factor: float) -> None:
    """matrix += factor * outer(vector, vector), keeping the diagonal tiles exactly symmetric."""
    at = 0
    for row in range(0, len(vector), TILE):
        for column in range(0, row + 1, TILE):
            part = load(vector, column, TILE)
            for r in range(TILE):
                store(tiles, at, part * element(vector, row + r) * factor + load(tiles, at, TILE))
                at += TILE


@hot
def add_squares(tiles: np.ndarray, rows: np.ndarray) -> None:
    """matrix += rowsᵀ rows."""
    size, at = rows.shape[1], 0
    for row in range(0, size, TILE):
        for column in range(0, row + 1, TILE):
            for r in range(row, row + TILE, 2):
                upper, lower = load(tiles, at, TILE), load(tiles, at + TILE, TILE)
                for start in range(0, rows.size, size):
                    part = load(rows, start + column, TILE)
                    upper = upper + part * element(rows, start + r)
                    lower = lower + part * element(rows, start + r + 1)
                store(tiles, at, upper)
                store(tiles, at + TILE, lower)
                at += 2 * TILE


@formula
def entry(tiles: np.ndarray, row: int, column: int) -> float:
    """For column <= row."""
    return tiles[tile_index(row // TILE, column // TILE), row % TILE, column % TILE]


@hot
def blend_with_diagonal(tiles: np.ndarray, diagonal: np.ndarray, share: float) -> None:
    """matrix = (1 - share) * matrix + share * diag(diagonal)."""
    for at in range(0, tiles.size, TILE):
        store(tiles, at, load(tiles, at, TILE) * (1 - share))
    for k in range(len(diagonal)):
        tiles[tile_index(k // TILE, k // TILE), k % TILE, k % TILE] += share * diagonal[k]


def square_root(tiles: np.ndarray) -> np.ndarray:
    """A factor L, (size, rank), with L Lᵀ equal to a matrix that may be singular."""
    from scipy.linalg.lapack import dpstrf

    factor, pivots, rank, _ = dpstrf(unpack(tiles).T, tol=1e-18, lower=True, overwrite_a=True)
    return np.tril(factor[:, :rank])[np.argsort(pivots)]


@formula
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """Of two vectors whose length is a multiple of TILE."""
    sums = zeros(left, TILE)
    for at in range(0, len(left), TILE):
        sums = sums + load(left, at, TILE) * load(right, at, TILE)
    return total(sums)


@formula
def add_scaled(target: np.ndarray, vector: np.ndarray, factor: float) -> None:
    """target += factor * vector, for lengths that are a multiple of TILE."""
    for at in range(0, len(target), TILE):
        store(target, at, load(target, at, TILE) + load(vector, at, TILE) * factor)
