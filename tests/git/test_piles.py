import random
from contextlib import suppress

import pytest

from stretto_git import Conflict, Pile, merger


@pytest.mark.parametrize("seed", range(4))
def test_a_pile_gives_what_merging_with_the_whole_history_does(scratch, seed):
    chance = random.Random(seed)
    scratch.commit()
    commits, merge = [scratch.git("rev-parse", "HEAD").strip()], merger(scratch.root)
    for number in range(14):
        start = chance.choice(commits)
        with suppress(Conflict):
            start = merge(start, chance.choice(commits))
        scratch.git("checkout", "-q", start)
        scratch.write(chance.choice("abcdefgh"), f"{number}\n")
        scratch.commit()
        commits.append(scratch.git("rev-parse", "HEAD").strip())
    base = whole = commits[1]
    pile, merged = Pile(scratch.root, base), []

    for commit in chance.sample(commits, len(commits)):
        if chance.random() < 0.3:
            pile = Pile(scratch.root, base, pile.top, merged)
        try:
            whole = merge(whole, commit)
        except Conflict as expected:
            with pytest.raises(Conflict) as found:
                pile.add(commit)
            assert found.value.paths == expected.paths  # noqa: PT017
        else:
            pile.add(commit)
            merged.append(commit)
        assert scratch.git("diff", whole, pile.top) == ""


def test_a_pile_needs_no_base(scratch):
    scratch.write("a", "one")
    scratch.commit()
    (pile := Pile(scratch.root, None)).add("HEAD")
    assert scratch.git("diff", "HEAD", pile.top) == ""
