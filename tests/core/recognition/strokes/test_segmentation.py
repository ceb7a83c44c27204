"""The search for the minimum-cost segmentation. `test_reading.py` covers the costs end to end."""

import itertools

import pytest

from mnist_core.recognition.strokes.ink import extract_ink
from mnist_core.recognition.strokes.segmentation import Candidate, TextLine, find_min_cost_segmentations


def test_best_two_segmentations_match_exhaustive_search(rng):
    for _ in range(30):
        index_sets = [(i,) for i in range(5)] + [
            tuple(sorted(rng.permutation(5)[:size])) for size in (2, 2, 2, 3, 3, 4)
        ]
        candidates = [
            Candidate(indices, rng.random() * len(indices), str(rng.integers(2)))
            for indices in sorted(index_sets)
        ]
        costs = {}
        for count in range(1, 6):
            for subset in itertools.combinations(candidates, count):
                if sorted(i for candidate in subset for i in candidate.indices) == [0, 1, 2, 3, 4]:
                    text = "".join(candidate.text for candidate in subset)
                    costs[text] = min(costs.get(text, 99), sum(candidate.cost for candidate in subset))
        expected = sorted(costs, key=costs.get)[:2]
        actual = find_min_cost_segmentations(candidates, 5)
        assert [(candidate.text, candidate.cost) for candidate in actual] == [
            (text, pytest.approx(costs[text])) for text in expected
        ]


@pytest.mark.parametrize(("count", "step"), [(30, 8), (30, 25), (100, 8), (500, 3)])
def test_candidate_count_is_linear_in_the_stroke_count(count, step, rng, monkeypatch):
    evaluated, compute_cost = [], TextLine.compute_digit_cost
    monkeypatch.setattr(
        TextLine,
        "compute_digit_cost",
        lambda line, indices: evaluated.append(indices) or compute_cost(line, indices),
    )
    extract_ink(rng.uniform(20, 260, (count, 1, 2)) + rng.normal(0, step, (count, 20, 2)).cumsum(axis=1))
    assert 0 < len(evaluated) < 8 * count
