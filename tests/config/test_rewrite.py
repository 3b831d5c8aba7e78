import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.config.rewrite import rewritten
from appserver.config.tables import replaced

LAYOUTS = """# top
a = 1 # one
d.a = "dotted"
d.b.c = 2
i = { a = 1, b = { c = [1, 2] } }

[b.a] # first
a = true

# between
[c]
a.b = '''
text'''

[b.c]
b = [{ a = 1 }]

[[e]]
a = 1

[b]
b = 1.5
# last
"""
keys = st.sampled_from(["a", "b", "c", "d", "e", "i", "x.y z"])
values = st.recursive(
    st.booleans() | st.integers(-5, 5) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)


@given(st.lists(st.tuples(st.lists(keys, min_size=1, max_size=3), st.none() | values), min_size=1, max_size=3))
def test_any_edit_of_any_layout_gives_the_values_asked_for(edits):
    new = old = tomllib.loads(LAYOUTS)
    for path, value in edits:
        new = replaced(new, path, value)
    result = rewritten(LAYOUTS, old, new)
    assert tomllib.loads(result) == new
    assert "# top\n" in result


ELEMENTS = """# first
[[hooks.Stop]]
matcher = "a" # why a
[[hooks.Stop.hooks]]
command = "one" # inner

# second
[[hooks.Stop]]
matcher = "b" # why b

# [old]
# commented = "out"

[other]
key = 1
"""
A, B, NEW = {"matcher": "a", "hooks": [{"command": "one"}]}, {"matcher": "b"}, {"matcher": "new", "hooks": [{"a": 1}]}


@pytest.mark.parametrize(
    ("wanted", "lost"),
    [
        ([A, B | {"enabled": False}], []),
        ([A | {"hooks": [{"command": "two"}]}, B], []),
        ([NEW, NEW | {"second": 2}, A, NEW, B, NEW], []),
        ([B], ["why a", "inner"]),
        ([A], ["why b"]),
        (None, ["why a", "inner", "why b"]),
    ],
)
def test_an_array_of_tables_loses_only_the_comments_inside_what_is_removed(wanted, lost):
    old = tomllib.loads(ELEMENTS)
    text = rewritten(
        ELEMENTS, old, new := replaced(old, ("hooks", "Stop"), wanted) if wanted else {"other": {"key": 1}}
    )
    assert tomllib.loads(text) == new
    assert re.findall("# (.*)", text) == [each for each in re.findall("# (.*)", ELEMENTS) if each not in lost]
