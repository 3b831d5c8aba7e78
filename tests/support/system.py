"""A server that sees a scratch folder as /etc/codex. No variable can move that folder, or users could."""

import os


async def start_managed(rig, **files):
    """`files` are the contents of config.toml, requirements.toml and managed_config.toml, by their stems."""
    folder = rig.root / "etc-codex"
    folder.mkdir(exist_ok=True)
    for stem, content in files.items():
        (folder / f"{stem}.toml").write_text(content)
    command = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc", "--die-with-parent"]
    for name in ("passwd", "group", "hosts", "ssl", "ld.so.cache", "alternatives"):
        if os.path.exists(f"/etc/{name}"):
            command += ["--ro-bind", f"/etc/{name}", f"/etc/{name}"]
    return await rig.start(command=[*command, "--bind", str(folder), "/etc/codex", *rig.command])
