import orjson
from hypothesis import given
from hypothesis import strategies as st

from appserver.providers.conversation import Conversation, EncodedPrefix, ModelRequest


@given(st.lists(st.tuples(st.integers(0, 100), st.none() | st.integers(0, 200)), max_size=8))
def test_a_conversation_that_grows_and_is_cut_encodes_as_it_would_afresh(steps):
    prefix, items = EncodedPrefix(), []
    for step, (added, removed) in enumerate(steps):
        items += ({"step": step, "text": f"é{index}"} for index in range(added))
        if removed is not None:
            del items[removed : removed + 1]
        assert orjson.loads(orjson.dumps(prefix.array(items, lambda item: [item]))) == [[item] for item in items]


def test_a_request_finds_by_type_just_what_its_input_holds():
    conversation = Conversation()
    for number, kind in enumerate("aba"):
        conversation.add({"type": kind, "id": number})
    request = ModelRequest("model", "", conversation)
    assert [item["id"] for item in request.items_of("a")] == [0, 2]
    assert [item["id"] for item in request._replace(input=conversation[1:]).items_of("a")] == [2]
