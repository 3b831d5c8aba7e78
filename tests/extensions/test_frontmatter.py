import contextlib

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from appserver.extensions.frontmatter import parse_yaml, split

PROSE = st.text("ab1é :#'\"-[]{}|>&*!,\t\r\x85\xa0\u2028\ufeff", max_size=12)


@given(st.dictionaries(st.sampled_from(["name", "description", "x-y"]), PROSE, min_size=1))
@example({"name": "1\t#"})
@example({"name": "a\xa0"})
@example({"name": "a\x85 b"})
def test_whatever_yaml_accepts_is_read_as_yaml_reads_it(fields):
    text = "".join(f"{key}: {value}\n" for key, value in fields.items())
    with contextlib.suppress(yaml.YAMLError):
        expected = yaml.load(text, yaml.CBaseLoader)
        assert parse_yaml(text) == expected


def test_the_header_ends_at_its_first_closing_line():
    assert split("\n---\nname: a\n---\nbody\n---\nmore") == ({"name": "a"}, "body\n---\nmore")
    assert split("---\nname: a\n") == (None, "---\nname: a\n")
