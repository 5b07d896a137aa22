"""Confines commands with macOS's Seatbelt."""

import json

from stretto import UsageError
from stretto_sandbox.mechanism import NOTHING, Mechanism, Plan, trial
from stretto_sandbox.policy import Access
from stretto_shell import Confinement

PROGRAM = "/usr/bin/sandbox-exec"
# Of two rules that match, the later wins.
BASE = """(version 1)
(allow default)
(deny file-write* network-outbound appleevent-send lsopen job-creation signal)
(allow signal (target same-sandbox))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))
"""
DEVICES = '(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))'
INTERNET = '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))'
LOOPBACK = '(allow network-outbound (remote ip "localhost:*"))'


class Seatbelt(Mechanism):
    def __init__(self) -> None:
        if problem := trial(PROGRAM, "-p", BASE, *NOTHING):
            raise UsageError(problem)

    def confine(self, plan: Plan) -> Confinement:
        return Confinement(plan.folder, prefix=(PROGRAM, "-p", profile(plan)))

    def shortcomings(self, plan: Plan) -> list[str]:
        loopback = [] if plan.network else ["On macOS, commands can still reach this machine's own servers."]
        return ["On macOS, a process that leaves its process group can outlive its step.", *loopback]


def profile(plan: Plan) -> str:
    lines = [BASE]
    for path, granted in plan.rules.items():
        place = f"(subpath {json.dumps(str(path), ensure_ascii=False)})"
        # Only the contents are denied, so that paths through a hidden folder still resolve.
        lines.append(f"({'allow' if granted >= Access.READ else 'deny'} file-read-data {place})")
        lines.append(f"({'allow' if granted is Access.WRITE else 'deny'} file-write* network-outbound {place})")
    return "\n".join([*lines, DEVICES, INTERNET if plan.network else LOOPBACK])
