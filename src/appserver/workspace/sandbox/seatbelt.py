"""The sandbox on macOS: a Seatbelt profile. Paths travel as parameters, never as profile text."""

from __future__ import annotations

from appserver.workspace.sandbox.access import Access, lineage

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))"""
_DEVICES = """(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/tty") (literal "/dev/ptmx") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))"""
_NETWORK = """(allow network-outbound network-inbound network-bind system-socket)
(allow mach-lookup
  (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""
_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "deny": "(deny file-read* file-write* {0})",
}


def prefix(access: Access) -> list[str]:
    """What goes before a command line to confine it."""
    # The last rule that matches decides, so outer paths come first.
    ordered = sorted(access.modes.items())
    rules = [(_RULES[mode], "subpath", path) for path, mode in ordered]
    # Renaming a folder would carry the paths below it out from under their rules.
    pinned = {above for path, mode in ordered if mode != "write" for above in lineage(path)}
    rules += [("(deny file-write-unlink {0})", "literal", path) for path in sorted(pinned)]
    lines = [rule.format(f'({kind} (param "P{index}"))') for index, (rule, kind, _) in enumerate(rules)]
    profile = "\n".join([_BASE, *lines, _DEVICES, _NETWORK if access.network else ""])
    parameters = (f"-DP{index}={path}" for index, (_, _, path) in enumerate(rules))
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, "--"]
