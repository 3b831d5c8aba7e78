"""A picture that the provider refuses would fail every later request of the thread, so it is taken out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.capability import Capability

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.errors import TurnFailure
    from appserver.providers.conversation import Item

_TOO_LARGE = {"httpConnectionFailed": {"httpStatusCode": 413}}
_REMOVED = {"type": "input_text", "text": "[An image was here. The provider refused it.]"}


class RefusedPictures(Capability):
    async def recover(self, turn: TurnRun, failure: TurnFailure) -> bool:
        """Takes out the newest pictures. If those were not the cause, the next failure takes out the ones before."""
        about_image = failure.info == "badRequest" and "image" in failure.message.lower()
        if not (about_image or failure.info == _TOO_LARGE):
            return False
        context = list(turn.context)
        for index in reversed(range(len(context))):
            if (cleaned := _without_pictures(context[index])) != context[index]:
                context[index] = cleaned
                turn.replace_context(context, "")
                self.thread.notify("warning", {"message": f"An image was left out, since {failure.message}"})
                return True
        return False


def _without_pictures(item: Item) -> Item:
    key = "output" if "output" in item else "content"
    if not isinstance(parts := item.get(key), list):
        return item
    return {**item, key: [_REMOVED if part.get("type") == "input_image" else part for part in parts]}
