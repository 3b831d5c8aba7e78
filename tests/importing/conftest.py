from support.plugins import plugins_on  # noqa: F401
