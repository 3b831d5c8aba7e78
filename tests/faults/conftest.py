from support.plugin_service import service  # noqa: F401
