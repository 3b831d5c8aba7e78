"""`python -m appserver.export` rewrites the generated files of a checkout; with `--check` it fails on stale ones."""

import sys
from pathlib import Path

from appserver.export import catalog
from appserver.rpc.catalog import PATH


def main() -> int:
    wanted = {Path(PATH): catalog.render()}
    stale = [path for path, content in wanted.items() if not path.exists() or path.read_bytes() != content]
    if "--check" in sys.argv:
        for path in stale:
            print(f"{path} is stale: run `make generate`", file=sys.stderr)
        return bool(stale)
    for path in stale:
        path.write_bytes(wanted[path])
    return 0


if __name__ == "__main__":
    sys.exit(main())
