"""A scripted model and a driver, for testing against the real server without a key or a network."""

from appserver.testing.driver import Driver
from appserver.testing.model import HttpReply, HttpRequest, ScriptedModel
from appserver.testing.replies import call, cut_off, fail, patch, reasoning, respond, shell, stall, text
from appserver.testing.rig import Rig

__all__ = [
    "Driver",
    "HttpReply",
    "HttpRequest",
    "Rig",
    "ScriptedModel",
    "call",
    "cut_off",
    "fail",
    "patch",
    "reasoning",
    "respond",
    "shell",
    "stall",
    "text",
]
