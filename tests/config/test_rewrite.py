import tomllib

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
