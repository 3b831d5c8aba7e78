"""What the configuration says about accounts."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.config.settings import Config


def backend_url(config: Config) -> str:
    url: str = config.get("chatgpt_base_url", default="https://chatgpt.com").rstrip("/")
    return f"{url}/backend-api" if url in ("https://chatgpt.com", "https://chat.openai.com") else url


def method_refusal(config: Config, *, chatgpt: bool) -> str | None:
    method = "chatgpt" if chatgpt else "api"
    if config.get("forced_login_method", default=method) == method:
        return config.requirements.refusal("login_method", method)
    if chatgpt:
        return "ChatGPT login is disabled. Use API key login instead."
    return "API key login is disabled. Use ChatGPT login instead."


def allowed_workspaces(config: Config) -> list[str] | None:
    forced = config.get("forced_chatgpt_workspace_id")
    chosen: list[str] | None = ([forced] if isinstance(forced, str) else forced) if forced else None
    required: list[str] | None = config.requirements.get("allowed_chatgpt_workspaces")
    return chosen if required is None else [each for each in required if chosen is None or each in chosen]


def refusal(config: Config, *, chatgpt: bool, account_id: str | None) -> str | None:
    """Why such an account may not be used."""
    workspaces = allowed_workspaces(config) if chatgpt else None
    if workspaces is not None and account_id not in workspaces:
        return f"Login is restricted to workspace id(s) {', '.join(workspaces)}."
    return method_refusal(config, chatgpt=chatgpt)
