"""Edits of generated TOML, in which every key, element and table has comments that name it."""

import itertools
import re
import time

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from appserver.config.rewrite import rewritten

KEYS = ["a", "b", "c", "d-1", '"x.y z"', "'é]#'", '"q\\"="']
# Each is distinct through its number, so that a test knows which element of an array is which.
SCALARS = [
    "{}",
    "{}.5e0",
    '"s{} # [not] \\" a, comment"',
    "'l{}\\'",
    '"""\nm{}\n[a]\n# text "" \\\n  b = 1""""',
    "'''\n[[b]]\n# m{}'''",
    "1{:03}-05-27 07:32:00",
]


def name_of(key):
    return next(iter(tomli.loads(f"{key} = 0")))


class Writer:
    """`owners` maps each comment to the path of what it stands beside or inside. It must last while that does."""

    def __init__(self, chance):
        self.chance, self.numbers, self.owners = chance, itertools.count(1), {}

    def comment(self, owner):
        self.owners[text := f"# <{next(self.numbers)}> \"['=,"] = owner
        return text

    def above(self, owner):
        return self.chance.choice(["", "\n", "{}\n", "\n  {}\n", "{}\n\n"]).format(self.comment(owner))

    def keys(self):
        return self.chance.sample(KEYS, self.chance.randint(0, 4))

    def value(self, path):
        kind = self.chance.choice(["scalar", "scalar", "row", "column", "table"]) if len(path) < 5 else "scalar"
        if kind == "scalar":
            return self.chance.choice(SCALARS).format(next(self.numbers) % 1000)
        if kind == "table":
            return "{ " + ", ".join(pair for key in self.keys() for pair, _ in self.pairs(path, key)) + " }"
        places = [(*path, at) for at in range(self.chance.randint(0, 4))]
        commas = [","] * len(places)
        commas[-1:] = [self.chance.choice(["", ","])] if places else []
        if kind == "row":
            return "[" + " ".join(self.value(at) + comma for at, comma in zip(places, commas, strict=True)) + "]"
        layout = self.chance.choice(["{}  {}{} {}\n", "{0}\t{1} {3}\n{2}\n"])
        lines = [
            layout.format(self.above(path), self.value(at), comma, self.comment(at))
            for at, comma in zip(places, commas, strict=True)
        ]
        return f"[ {self.comment(path)}\n{''.join(lines)}{self.above(path)}]"

    def pairs(self, path, key):
        path = (*path, name_of(key))
        if len(path) < 4 and self.chance.random() < 0.3:
            dot = self.chance.choice([".", " . "])
            return [(key + dot + pair, at) for inner in self.keys() for pair, at in self.pairs(path, inner)]
        return [(f"{key} = {self.value(path)}", path)]

    def sections(self, path, written, brackets):
        """The sections of a table, mixed with those of the tables below it."""
        pairs, below = [], []
        for key in self.keys():
            inner, kind = ((*path, name_of(key)), [*written, key]), self.chance.random() if len(path) < 4 else 1
            if kind < 0.35:
                below.append(self.sections(*inner, "[{}]"))
            elif kind < 0.5:
                count = self.chance.randint(1, 3)
                below.append([s for at in range(count) for s in self.sections((*inner[0], at), inner[1], "[[{}]]")])
            else:
                pairs += self.pairs(path, key)
        self.chance.shuffle(pairs)
        own = "".join(f"{self.above(path)}{pair} {self.comment(at)}\n" for pair, at in pairs)
        mixed = []
        while below := [each for each in below if each]:
            mixed.append(self.chance.choice(below).pop(0))
        if not path:
            return [own, *mixed]
        if brackets == "[{}]" and mixed and not pairs:
            return mixed
        header = f"{self.above(path[:-1])}{brackets.format('.'.join(written))} {self.comment(path)}\n"
        mixed.insert(self.chance.randint(0, len(mixed)) if brackets == "[{}]" else 0, header + own)
        return mixed


def fresh(chance, depth=0):
    if depth < 2 and (kind := chance.random()) < 0.4:
        inner = [fresh(chance, depth + 1) for _ in range(chance.randint(0, 2))]
        return (
            inner if kind < 0.15 else [{"new": inner}] if kind < 0.25 else dict(zip(("n", "é "), inner, strict=False))
        )
    return chance.choice([True, -1, 'new\n"text"\\', "a\r\nb", ""])


def edited(chance, value, path, gone):
    """Adds to `gone` the paths of what it removes or replaces."""
    if not isinstance(value, dict | list) or (path and chance.random() < 0.1):
        gone.append(path)
        return fresh(chance)
    members = dict(value if isinstance(value, dict) else enumerate(value))
    is_changed = False
    for key in list(members):
        if (luck := chance.random()) < 0.15:
            gone.append((*path, key))
            del members[key]
        # An element that changes has no certain identity, unless it is the only one.
        elif luck < 0.6 and (isinstance(value, dict) or len(value) == 1):
            members[key], is_changed = edited(chance, members[key], (*path, key), gone), True
    if isinstance(value, dict):
        return members | {key: fresh(chance) for key in ("e", "f g") if chance.random() < 0.2}
    elements = list(members.values())
    if chance.random() < 0.3:
        chance.shuffle(elements)
    while not is_changed and chance.random() < 0.4:
        elements.insert(chance.randint(0, len(elements)), chance.choice([fresh(chance), {"added": 1}, {"added": 2}]))
    has_twins = len({repr(each) for each in value}) < len(value)
    changes_kind = all(isinstance(each, dict) for each in value) and not all(isinstance(e, dict) for e in elements)
    if has_twins or changes_kind or not elements:
        gone.append(path)
    return elements


def generated(chance):
    writer = Writer(chance)
    text = "".join(writer.sections((), [], "")) + writer.above(())
    text = text.replace("\n", chance.choice(["\n", "\r\n"]))
    return text.rstrip() if chance.random() < 0.2 else text, writer.owners


@given(st.randoms(use_true_random=True))
def test_any_edit_keeps_the_comments_of_all_that_stays(chance):
    for _ in range(10):
        text, owners = generated(chance)
        old, gone = tomli.loads(text), []
        assert rewritten(text, old, tomli.loads(text)) == text
        result = rewritten(text, old, new := edited(chance, old, (), gone))
        assert tomli.loads(result) == new
        for comment, owner in owners.items():
            if not any(owner[: len(path)] == path for path in gone):
                assert result.count(comment) == text.count(comment), (comment, owner, text, result)
        assert "\r\n" not in text or not re.search("(?<!\r)\n", result)


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, (*path, key))


@given(st.randoms(use_true_random=True))
def test_one_change_touches_one_stretch_of_the_text(chance):
    for _ in range(10):
        text = generated(chance)[0]
        old, new = tomli.loads(text), tomli.loads(text)
        holder = chance.choice([each for _, each in places(new) if isinstance(each, dict)])
        if numbers := [key for key, each in holder.items() if type(each) is int]:
            before, holder[numbers[0]] = holder[numbers[0]], -7777
            assert rewritten(text, old, new).replace("-7777", str(before)) == text
        else:
            holder["added"] = 1
            result = iter(rewritten(text, old, new))
            assert all(character in result for character in text)


ARRAY = 'a = [ # all\n  # first\n  "x", # ex\n  "y", # why\n  "z" # zed\n]\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (ARRAY, 'a = [ # all\n  # first\n  "x", # ex\n  "z", # zed\n  "new"\n]\n'),
        (ARRAY, 'a = [ # all\n  "y", # why\n  "z", # zed\n  # first\n  "x" # ex\n]\n'),
        (ARRAY, 'a = [ # all\n  "new",\n  # first\n  "x", # ex\n  "y" # why\n]\n'),
        ("a = [1, 0x2, 3] # c\n", "a = [0x2] # c\n"),
        ("a = [1, 2]", "a = [0, 1, 5, 2, 3]"),
        ("a = []\n", "a = [1, 2]\n"),
        ("a = { b = 1, c = 'x' }\n", "a = { c = 'x', d = 2 }\n"),
        ("a = { b = 1 }\n", "a = { d = 2 }\n"),
        ("a = [\n {n = 1, v = 1}, # one\n {n = 2, v = 2}, # two\n]\n", "a = [\n {n = 2, v = 3}, # two\n]\n"),
        ('a = """\nold\n"""\n', 'a = """\nnew\ntext\n"""\n'),
        ("#:schema s\n# t\n[t]\n", "#:schema s\na = 1\n\n# t\n[t]\n"),
        ("t.a = 1 # a\nb = 1\nt.c = 1 # c\n", "t.a = 1 # a\nb = 1\nt.c = 2 # c\nt.d = 1\n"),
        ("[t.a] # a\n\n[u]\n\n[t.b] # b\n\n[v]\n", "[t.a] # a\n\n[u]\n\n[t.b] # b\n\n[t]\nc = 1\n\n[v]\n"),
    ],
)
def test_an_edit_reads_as_if_a_person_made_it(before, after):
    assert rewritten(before, tomli.loads(before), tomli.loads(after)) == after


@pytest.mark.parametrize("change", [lambda old: old[::2], lambda old: old[::-1], lambda old: [0] * len(old)])
def test_a_long_array_is_edited_quickly(change):
    old, started = list(range(10_000)), time.process_time()
    rewritten(f"a = {old}\n", {"a": old}, {"a": change(old)})
    assert time.process_time() - started < 5
