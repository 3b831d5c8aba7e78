"""`python -m appserver.export` rewrites the generated files of a checkout.

With `--check` it fails on stale ones instead; with `--catalog` it writes only what the server needs in order to run.
"""

import sys
from pathlib import Path

from appserver.export import catalog, editions, json_schema, reference_page, typescript
from appserver.export.declarations import declarations
from appserver.export.editions import Edition
from appserver.export.messages import Messages, defined
from appserver.rpc.catalog import PATH


def main() -> int:
    wanted = {Path(PATH): catalog.render()}
    if "--catalog" not in sys.argv:
        checkout, declared = Path(__file__).parents[3], declarations()
        kinds = [Edition(language, flag) for language in ("json", "ts") for flag in (False, True)]
        by_edition = {edition: defined(declared, edition) for edition in kinds}
        everything = Messages(declared, True, unlisted=True).named
        wanted[Path(editions.PATH)] = editions.render(by_edition)
        wanted[checkout / "schemas/protocol.schema.json"] = json_schema.single_file(everything)
        wanted[checkout / "schemas/protocol.ts"] = typescript.single_file(by_edition[Edition("ts", True)])
        wanted[checkout / "docs/protocol-reference.md"] = reference_page.render(declared)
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
