"""A container's digest, without which Direct3D refuses it.

It is MD5 (Rivest, RFC 1321) over all that follows the digest itself, with another final padding.
"""

import math
import struct

from mir.jit import Column, column, hot, hot_loop

DIGEST = slice(4, 20)
BLOCK_BYTES = 64
BLOCK_WORDS = 16
WORD = 0xFFFFFFFF
SIGN = 0x80000000

INITIAL_STATE = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
# For each of the four rounds: the rotations, and the start and the stride of its walk over a block.
ROTATIONS = ((7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21))
WALKS = ((0, 1), (1, 5), (5, 3), (0, 7))


def sign(container: bytes) -> bytes:
    """The container with its digest filled in."""
    covered = bytes(container[DIGEST.stop :])
    return bytes(container[: DIGEST.start]) + digest(covered) + covered


def digest(data: bytes) -> bytes:
    padded = _pad(data)
    words = column(struct.unpack(f"<{len(padded) // 4}i", padded))
    state = column(map(_signed, INITIAL_STATE))
    _mix(
        words,
        state,
        column(_signed(int(abs(math.sin(step + 1)) * 2**32)) for step in range(64)),
        column(amount for four in ROTATIONS for amount in four * 4),
        column((start + stride * at) % BLOCK_WORDS for start, stride in WALKS for at in range(16)),
    )
    return struct.pack("<4i", *state)


def _pad(data: bytes) -> bytes:
    """MD5 ends with the length. Here the last block opens with it, and closes with it again."""
    whole = len(data) - len(data) % BLOCK_BYTES
    body, rest = data[:whole], data[whole:] + b"\x80"
    room = BLOCK_BYTES - 8
    if len(rest) > room:
        body, rest = body + rest.ljust(BLOCK_BYTES, b"\0"), b""
    return body + struct.pack(f"<I{room}sI", 8 * len(data) & WORD, rest, (2 * len(data) | 1) & WORD)


@hot
def _signed(number: int) -> int:
    """The low 32 bits, as a column holds them."""
    return ((number & WORD) ^ SIGN) - SIGN


@hot_loop
def _mix(words: Column, state: Column, sines: Column, rotations: Column, picks: Column) -> None:
    for block in range(0, len(words), BLOCK_WORDS):
        a, b, c, d = state[0] & WORD, state[1] & WORD, state[2] & WORD, state[3] & WORD
        for step in range(64):
            if step < 16:
                mixed = d ^ (b & (c ^ d))
            elif step < 32:
                mixed = c ^ (d & (b ^ c))
            elif step < 48:
                mixed = b ^ c ^ d
            else:
                mixed = c ^ (b | ~d)
            total = (a + mixed + sines[step] + words[block + picks[step]]) & WORD
            rotated = total << rotations[step] | total >> 32 - rotations[step]
            a, b, c, d = d, (b + rotated) & WORD, b, c
        state[0] = _signed(state[0] + a)
        state[1] = _signed(state[1] + b)
        state[2] = _signed(state[2] + c)
        state[3] = _signed(state[3] + d)
