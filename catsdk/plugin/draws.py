"""Random draws keyed by seed, examinee, purpose and index, so that batching changes nothing."""

import zlib

import numpy as np
from numpy.typing import ArrayLike

from catsdk.arrays import Floats
from catsdk.plugin.kernels import ELIGIBILITY, Keys, fill_keys, fill_uniform


def examinee_keys(seed: int, count: int, first: int = 0) -> Keys:
    """The keys of examinees number `first`, `first` + 1, ... under this seed."""
    keys = np.empty(count, dtype=np.uint64)
    fill_keys(keys, seed, first)
    return keys


def uniform(keys: Keys, purpose: str, indices: ArrayLike) -> Floats:
    """[N, K] draws in (0, 1), for `indices` [N or 1, K] such as steps or items."""
    indices = np.ascontiguousarray(np.atleast_2d(indices), dtype=np.int64)
    draws = np.empty((len(keys), indices.shape[1]))
    code = ELIGIBILITY if purpose == "eligibility" else zlib.crc32(purpose.encode())
    fill_uniform(draws, keys, code, indices)
    return draws


def normal(keys: Keys, purpose: str, indices: ArrayLike) -> Floats:
    """[N, K] standard normal draws."""
    from scipy.special import ndtri

    return ndtri(uniform(keys, purpose, indices))
