"""Has Linux 5.13 or later refuse the writes that compiled code and other programs make. See landlock(7)."""

from __future__ import annotations

import ctypes
import os
import posix
import struct
import sys
from typing import Iterable

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # The same on x86, ARM, POWER and RISC-V.
ASK_FOR_VERSION = 1
RULE_PATH_BENEATH = 1
SET_NO_NEW_PRIVS = 38
WRITE_FILE = 1 << 1
REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
REFER, TRUNCATE = 1 << 13, 1 << 14


def confine_writes(folders: Iterable[str]) -> bool:
    """For this thread, and the threads and programs that it starts from now on. False if the kernel can't."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)

    def call(*arguments: int | bytes | None) -> int:
        return int(libc.syscall(*(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)))

    version = call(CREATE_RULESET, None, 0, ASK_FOR_VERSION)
    if version < 1:
        return False
    rights = WRITE_FILE | REMOVE_AND_MAKE | (REFER if version >= 2 else 0) | (TRUNCATE if version >= 3 else 0)
    ruleset = call(CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    if ruleset < 0:
        return False
    statuses = []
    for folder in folders:
        descriptor = posix.open(folder, os.O_RDONLY)
        statuses.append(call(ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0))
        os.close(descriptor)
    statuses.append(libc.prctl(*map(ctypes.c_ulong, (SET_NO_NEW_PRIVS, 1, 0, 0, 0))))
    is_confined = not any(statuses) and call(RESTRICT_SELF, ruleset, 0) == 0
    os.close(ruleset)
    return is_confined
