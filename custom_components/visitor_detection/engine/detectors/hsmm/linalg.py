"""Matrix products in blocks that are small enough for OpenBLAS to use one thread.

Its worker threads spin after a larger product, which costs more CPU time than the product.
"""

import numpy as np

from .frames import Array

_MAX_MULTIPLICATIONS = 250_000
_TILE_COLUMNS = 32
_TILE_ROWS = 240


def multiply_matrices(left: Array, right: Array) -> Array:
    """Return `left @ right` for a tall `left` and a small `right`."""
    block_size = max(1, _MAX_MULTIPLICATIONS // right.size)
    if len(left) <= block_size:
        return np.asarray(left.dot(right))
    result = np.empty((len(left), *right.shape[1:]))
    for start in range(0, len(left), block_size):
        block = slice(start, start + block_size)
        np.dot(left[block], right, out=result[block])
    return result


def compute_gram_matrix(matrix: Array) -> Array:
    """Return `matrix.T @ matrix`."""
    row_count, column_count = matrix.shape
    padded = np.pad(matrix.T, ((0, -column_count % _TILE_COLUMNS), (0, -row_count % _TILE_ROWS)))
    band_count = len(padded) // _TILE_COLUMNS
    tiles = padded.reshape(band_count, _TILE_COLUMNS, -1, _TILE_ROWS).swapaxes(1, 2)
    upper = np.zeros((len(padded),) * 2)
    for index, band in enumerate(tiles):
        end = (index + 1) * _TILE_COLUMNS
        blocks = np.matmul(tiles[: index + 1], band.swapaxes(1, 2)).sum(axis=1)
        upper[:end, end - _TILE_COLUMNS : end] = blocks.reshape(end, _TILE_COLUMNS)
    return np.asarray(np.triu(upper) + np.triu(upper, 1).T)[:column_count, :column_count]
