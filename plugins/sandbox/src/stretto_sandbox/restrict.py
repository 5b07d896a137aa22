"""Confines the process that runs this file, and all that it starts, with Landlock and seccomp.

Each argument is `r:PATH` or `w:PATH` to grant a path, or `s:NUMBER` to refuse a family of sockets.
With none, it only cuts off signals and abstract sockets that lead outside.
"""

import ctypes
import errno
import os
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF, IO_URING_SETUP = 444, 445, 446, 425
# The audit code of the architecture, and its number for socket(2).
ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
TRUNCATE_SINCE, SCOPES_SINCE, SOCKETS_SINCE = 3, 6, 9
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE, RESOLVE_UNIX = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 14, 1 << 16
EVERYTHING = (TRUNCATE << 1) - 1
ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
KEPT_POWERS = {"CAP_CHOWN": 0, "CAP_DAC_OVERRIDE": 1, "CAP_FOWNER": 3}
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 22, 38

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    if (result := int(getattr(libc, function)(*words))) < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def version() -> int:
    """Of the kernel's Landlock; 0 if it has none."""
    try:
        return call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def restrict_files(grants: list[tuple[str, str]]) -> None:
    handled = (EVERYTHING | (RESOLVE_UNIX if version() >= SOCKETS_SINCE else 0)) if grants else 0
    attributes = struct.pack("QQQ", handled, 0, ABSTRACT_SOCKETS_AND_SIGNALS if version() >= SCOPES_SINCE else 0)
    ruleset = call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    # Names can be listed everywhere: a folder on the way to a hidden one could not be listed otherwise.
    rights = [("/", READ_DIR)] if grants else []
    for path, allowed in rights + [(path, handled if kind == "w" else EXECUTE | READ_FILE) for kind, path in grants]:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            continue
        if not os.path.isdir(descriptor):
            allowed &= EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX
        call("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def refuse_sockets(families: list[int]) -> None:
    architecture, socket_call = ARCHITECTURES[os.uname().machine]
    load, if_equal, if_at_least, finish = 0x20, 0x15, 0x35, 0x06
    allow, refuse = (finish, 0, 0, 0x7FFF0000), (finish, 0, 0, 0x50000 | errno.EACCES)
    # An instruction is its code, how many to skip if its test holds, how many if not, and its operand.
    program = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), refuse, (load, 0, 0, 0)]
    # The x32 calls and io_uring are other ways to make a socket.
    program += [(if_at_least, 0, 1, 0x40000000), refuse, (if_equal, 0, 1, IO_URING_SETUP), refuse]
    program += [(if_equal, 1, 0, socket_call), allow, (load, 0, 0, 16)]
    program += [step for family in families for step in ((if_equal, 0, 1, family), refuse)] + [allow]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    call("prctl", PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def main(arguments: list[tuple[str, str]]) -> None:
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restrict_files([(kind, path) for kind, path in arguments if kind != "s"])
    if families := [int(number) for kind, number in arguments if kind == "s"]:
        refuse_sockets(families)
    header, powers = struct.pack("Ii", 0x20080522, 0), ctypes.create_string_buffer(24)
    libc.capget(header, powers)
    kept = struct.unpack_from("I", powers)[0] & sum(1 << bit for bit in KEPT_POWERS.values())
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


if __name__ == "__main__":
    main([(argument[0], argument[2:]) for argument in sys.argv[1:]])
