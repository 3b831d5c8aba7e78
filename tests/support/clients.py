"""What the tests of real clients have the model do."""

from collections import deque

from appserver.testing import respond, shell, text

ESCALATED = respond(shell("touch approved", sandbox_permissions="require_escalated", justification="May I?"))


def play(model, *replies):
    """Like `model.will`, but the requests that a client makes on the side, for a title, take none of the replies."""
    left = deque(replies)

    def reply(request):
        on_the_side = "format" in (request.json.get("text") or {})
        return respond(text('{"title": "A test"}')) if on_the_side or not left else left.popleft()

    model.default = reply
