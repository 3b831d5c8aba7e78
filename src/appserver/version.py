"""Our version, and the Codex version whose protocol we speak."""

VERSION = "0.1.0"
CODEX_VERSION = "0.173.0"

# Clients gate on the first version that they find, so Codex's comes first.
BANNER = f"codex-cli {CODEX_VERSION} (appserver {VERSION})"
