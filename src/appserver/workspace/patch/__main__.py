"""`apply_patch` as one step of a longer script. It runs inside that command's sandbox, with its rights."""

import os
import sys

from appserver.workspace.patch import disk
from appserver.workspace.patch.plan import Plan
from appserver.workspace.patch.syntax import PatchError

if __name__ == "__main__":
    try:
        given = os.fsencode(sys.argv[1]) if sys.argv[1:] else sys.stdin.buffer.read()
        plan = Plan(given.decode(), os.getcwd(), None)
        disk.replace(plan.before, plan.after)
    except (PatchError, OSError, UnicodeError) as error:
        sys.exit(f"apply_patch failed, and changed nothing: {error}")
    sys.stdout.write(plan.report())
