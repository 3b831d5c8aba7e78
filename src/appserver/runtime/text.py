"""Text that has to fit."""


def abridge(text: str, limit: int) -> str:
    """Keeps `limit` characters, from the start and the end, and says how many went."""
    if len(text) <= limit:
        return text
    kept = limit // 2
    return f"{text[:kept]}\n[... {len(text) - 2 * kept} characters left out ...]\n{text[len(text) - kept :]}"
