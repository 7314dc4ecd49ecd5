"""Hash features into the slots of the token table."""

from array import array
from itertools import chain
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamwise.classifier.features import FAMILIES, Features

SLOT_BITS = 22
SLOT_MASK = (1 << SLOT_BITS) - 1
PADDING = b"\n\n\n"  # keeps a text's last 4-grams out of the next text

Keys = NDArray[np.uint32]  # the family's number << SLOT_BITS | the slot

_FAMILY_MARKS = np.array(
    [number << SLOT_BITS | crc32(family.name.encode()) & SLOT_MASK for number, family in enumerate(FAMILIES)], np.uint32
)
# As arrays, because NumPy would convert a plain number on each use.
_MULTIPLIER, _SHIFT = np.array(0x9E3779B1, np.uint32), np.array(32 - SLOT_BITS, np.uint32)


class Tokens(msgspec.Struct):
    keys: Keys  # sorted, without repeats
    text_length: int
    prior: float


def hash_features(features: Features) -> Keys:
    """A key for the 4-gram at each byte of each padded text, then one for each word."""
    padded = [text and text + PADDING for text in features.texts]
    buffer = b"".join(padded) + PADDING
    grams = np.ndarray(len(buffer) - len(PADDING), "<u4", buffer, strides=(1,))
    keys: Keys = np.concatenate((grams, array("I", map(crc32, chain.from_iterable(features.words)))))
    keys *= _MULTIPLIER
    keys >>= _SHIFT
    keys ^= _FAMILY_MARKS.repeat([*map(len, padded), *map(len, features.words)])
    return keys


def tokenize(features: Features) -> Tokens:
    keys = hash_features(features)
    keys.sort()
    is_new = np.empty(len(keys), np.bool_)
    is_new[0] = True
    np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
    return Tokens(keys.compress(is_new), features.text_length, features.prior)
