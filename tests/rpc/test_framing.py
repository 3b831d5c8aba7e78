import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.protocol.errors import RpcError
from appserver.rpc.framing import MAX_DEPTH, LineSplitter, check_depth, parse
from appserver.runtime.wire import delta_notifications


@given(st.lists(st.text("ab\n", min_size=1, max_size=12).map(str.encode)))
@pytest.mark.confined
def test_lines_are_the_same_however_the_bytes_arrive(chunks):
    splitter = LineSplitter(limit=5)
    lines = [line for chunk in [*chunks, b"\n"] for line in splitter.feed(chunk)]
    assert lines == [line if len(line) <= 5 else None for line in b"".join(chunks).split(b"\n")]


@given(st.binary() | st.text('[]{}":,1e\\u').map(str.encode))
@pytest.mark.confined
def test_any_line_parses_or_is_a_parse_error(line):
    try:
        assert parse(line) == orjson.loads(line)
    except RpcError as error:
        assert error.code == -32700


def test_nesting_is_refused_just_past_the_limit():
    check_depth(parse("[" * MAX_DEPTH + "]" * MAX_DEPTH))
    with pytest.raises(RpcError, match="nested deeper"):
        check_depth(parse("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1)))


@given(st.lists(st.text(st.sampled_from('a"\\\n\u2028\u2029é,')) | st.text()), st.sampled_from(["t", '"delta":null']))
def test_deltas_are_single_lines_that_keep_their_text(deltas, thread):
    lines = delta_notifications("m", {"threadId": thread, "delta": None, "index": 1}, deltas)
    assert [orjson.loads(line)["params"] for line in lines] == [
        {"threadId": thread, "delta": d, "index": 1} for d in deltas
    ]
    assert all(len(line.decode().replace("\x85", "").splitlines()) == 1 for line in lines)


def test_a_byte_order_mark_is_passed_over():
    assert parse('{"id": 1}\r'.encode("utf-8-sig")) == {"id": 1}
