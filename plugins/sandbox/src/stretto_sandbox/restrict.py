"""Confines the process that calls `main`, and all that it starts, with Landlock and seccomp.

An argument is `r:PATH`, `w:PATH` or `h:PATH` for a path that is readable, writable or hidden, `s:NUMBER` to refuse a
family of sockets, or `n:` for a network with only loopback. With none, it only cuts off signals and abstract sockets
that lead outside. It runs in the keeper, so it imports only what is quick to import.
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
CLONE_NEWUSER, CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP, AF_INET, SOCK_DGRAM = 0x10000000, 0x40000000, 0x8914, 1, 2, 2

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


def readable(rules: dict[str, str]) -> list[str]:
    """Landlock can only grant, so a folder that holds something hidden is granted entry by entry."""
    hidden = [path for path in rules if rules[path] == "h"]
    on_the_way = {path[:end] or "/" for path in hidden for end in range(len(path)) if path[end] == "/"}
    paths = [path for path in rules if rules[path] == "r"]
    for path in paths:
        if path in on_the_way and os.access(path, os.R_OK):
            paths += [entry.path for entry in os.scandir(path) if entry.path not in rules and not entry.is_symlink()]
    return [path for path in paths if path not in on_the_way]


def restrict_files(rules: dict[str, str]) -> None:
    handled = (EVERYTHING | (RESOLVE_UNIX if version() >= SOCKETS_SINCE else 0)) if rules else 0
    attributes = struct.pack("QQQ", handled, 0, ABSTRACT_SOCKETS_AND_SIGNALS if version() >= SCOPES_SINCE else 0)
    ruleset = call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    # Names can be listed everywhere: a folder on the way to a hidden one could not be listed otherwise.
    rights = [("/", READ_DIR)] if rules else []
    rights += [(path, EXECUTE | READ_FILE) for path in readable(rules)]
    for path, allowed in rights + [(path, handled) for path in rules if rules[path] == "w"]:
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


def leave_network() -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWNET | (CLONE_NEWUSER if user else 0))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    handle = call("socket", AF_INET, SOCK_DGRAM, 0)
    call("ioctl", handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.close(handle)


def main(*arguments: str) -> None:
    if "n:" in arguments:
        leave_network()
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restrict_files({word[2:]: word[0] for word in arguments if word[0] in "rwh"})
    if families := [int(word[2:]) for word in arguments if word[0] == "s"]:
        refuse_sockets(families)
    header, powers = struct.pack("Ii", 0x20080522, 0), ctypes.create_string_buffer(24)
    libc.capget(header, powers)
    kept = struct.unpack_from("I", powers)[0] & sum(1 << bit for bit in KEPT_POWERS.values())
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
