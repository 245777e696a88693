"""Makes a damaged tape's checksums right again, so that the damage reaches the verifier."""

import ctypes
import struct

# Fields of the root table in schemas/tape.fbs.
WEIGHTS_OFFSET, SCRATCH_BYTES, CHECKSUMS = 1, 4, 13


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


XXH3_128 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
XXH3_128.argtypes, XXH3_128.restype = (ctypes.c_char_p, ctypes.c_size_t), Hash


def places_of(tape: bytes, field: int) -> tuple[int, int]:
    """Of the field's entry in the vtable, and of its value."""
    [table] = struct.unpack_from("<I", tape)
    entry = table - struct.unpack_from("<i", tape, table)[0] + 4 + 2 * field
    return entry, table + struct.unpack_from("<H", tape, entry)[0]


def resealed(damaged: bytes, whole: bytes) -> bytes:
    if len(damaged) != len(whole):
        return damaged
    damaged, place = bytes(damaged), places_of(whole, CHECKSUMS)[1]
    [end] = struct.unpack_from("<q", whole, places_of(whole, WEIGHTS_OFFSET)[1])
    sums = [XXH3_128(part, len(part)).low for part in (damaged[:place] + damaged[place + 16 : end], damaged[end:])]
    return damaged[:place] + struct.pack("<QQ", *sums) + damaged[place + 16 :]
