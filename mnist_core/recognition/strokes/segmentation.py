"""Recognition-based segmentation of strokes or skeletons into digits (after LeCun et al., 1998).

Every sequence of adjacent segments in a text line is a candidate digit. Its cost is a geometric cost plus
a recognition cost from the pretrained network. Dynamic programming selects the candidates that use each
segment exactly once at the minimum total cost. Lengths are in digit heights unless stated otherwise.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mnist_core.model import Model
from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT, Array
from mnist_core.recognition.glyph import Box, Glyph
from mnist_core.recognition.normalization import crop_to_ink
from mnist_core.recognition.strokes import layout
from mnist_core.recognition.strokes.layout import Mark, Segment, get_height, get_width, measure_gap
from mnist_core.recognition.strokes.rasterization import EPSILON, RASTER_BATCH_SIZE, rasterize_points
from mnist_core.serialization.model_file import load_model

type Indices = tuple[int, ...]  # Sorted indices into `TextLine.segments`.

# Geometric costs. Each comment ends with the effect of a higher value.
GAP_COST = 7.0  # Per unit of the widest gap inside a digit. Splits a 4 with a detached stem.
CONTACT_COST = 0.2  # Per outside segment within CONTACT_DISTANCE. Merges touching digits.
OVERLAP_COST = 0.5  # For full horizontal overlap with an outside segment. Merges close neighbors.
HEIGHT_COST = 17.0  # Per squared unit of height below MIN_DIGIT_HEIGHT. Loses small 0s.
WIDTH_COST = 1.5  # Per unit of aspect ratio above MAX_DIGIT_ASPECT_RATIO. Splits wide digits.
OFFSET_COST = 1.5  # Per unit of vertical offset from ink within OFFSET_DISTANCE, such as the arm of a 4.
MARK_COST = 0.1  # For being a point, a minus sign or an underline. Merges marks into digits.
ABSORBED_MARK_COST = 0.5  # Per detached mark inside a digit, because an underlined 7 resembles a 2.
UNREAD_COST = 1.6  # For leaving a short shape unread. A lower value drops small 0s and the bars of 5s.
CONTACT_DISTANCE, OFFSET_DISTANCE = 0.06, 0.25
MIN_DIGIT_HEIGHT, MAX_DIGIT_ASPECT_RATIO = 0.6, 1.2
DIGIT_PITCH = 0.8  # The width that one digit occupies.
MIN_EXTENT = 0.08  # The nominal width of a vertical 1, and the nominal height of a dash.
MAX_SPECK_SIZE = 0.08  # A smaller component is never part of a digit.
MIN_REFERENCE_HEIGHT = 0.5  # The floor of the local digit height, as a fraction of the tallest component.

# Recognition cost.
RUNNER_UP_WEIGHT = 0.3  # Of the second class: ink that is either a 1 or a 7 is still one digit.
MIN_DIGIT_SCORE = 0.02  # Caps a non-digit's cost at 3.9. A lower value splits more letters into digits.

# Rejection: a digit outside these limits is not plausible.
MIN_COST_MARGIN = 0.6  # To the best segmentation that has a different text.
MAX_PLAUSIBLE_COST = 1.5  # A lower value rejects more touching digits.
MIN_PLAUSIBLE_HEIGHT = 0.25  # Relative to the tallest digit. Anything shorter may be a stray mark.
MAX_PLAUSIBLE_LENGTH_RATIO = 10  # Arc length / size. An 8 has about 3, so this allows retracing.
MAX_PLAUSIBLE_ASPECT_RATIO = 2.6  # Anything wider is a dash.
MAX_LETTER_GAP, MAX_LETTER_ASPECT_RATIO = 0.09, 1.2  # Two digits within both may be a letter: 14 or K.

# Pruning, for speed only.
MAX_NEIGHBOR_GAP = 0.6  # Segments that are further apart are never one digit.
MAX_CANDIDATE_WIDTH = 2.0
MAX_SEGMENTS_PER_DIGIT = 16
MAX_GEOMETRIC_COST = 4.0  # A costlier candidate is not passed to the network.


class SegmentedDigit(NamedTuple):
    segment: Segment  # All of the digit's segments, merged.
    pixels: Array  # (28, 28)
    plausible: bool
    value: int = 0  # The prediction of the segmentation model.
    confidence: float = 1 / DIGIT_COUNT
    line: int = 0
    sign: str = ""  # The "." or "-" that precedes it.

    def create_glyph(self, box: Box, crop: Array) -> Glyph:
        return Glyph(box, crop, crop_to_ink(self.pixels), self.pixels, self.line, self.plausible, self.sign)


class Candidate(NamedTuple):
    indices: Indices
    cost: float
    text: str = ""  # The predicted digit. Empty for a mark or for unread ink.
    digit: SegmentedDigit | None = None


class Segmentation(NamedTuple):
    cost: float
    text: str
    candidates: tuple[Candidate, ...]


@functools.cache
def get_segmentation_model() -> Model:
    """Return the pretrained model. It always does the segmentation, so every model gets the same glyphs."""
    return load_model()


def segment_digits(
    segments: Sequence[Segment], segment_limit: int = MAX_SEGMENTS_PER_DIGIT
) -> tuple[list[SegmentedDigit], list[Segment]]:
    """Return the digits in reading order, and the writing that is neither a digit nor a known mark."""
    if not segments:
        return [], []
    min_height = MIN_REFERENCE_HEIGHT * max(segment.component_height for segment in segments) + EPSILON
    digits: list[SegmentedDigit] = []
    non_digits: list[Segment] = []
    for line in layout.split_into_lines(segments):
        speck_size = MAX_SPECK_SIZE * max(min_height, *(segment.component_height for segment in line))
        writing: list[Segment] = []
        for segment in line:
            is_speck = max(get_width(segment.component_box), segment.component_height) < speck_size
            (non_digits if is_speck else writing).append(segment)
        if writing:
            line_digits, line_non_digits = _segment_line(TextLine(writing, min_height, segment_limit))
            digits += line_digits
            non_digits += line_non_digits
    if not digits:  # Only dots and dashes: return a rejected digit, so that there is still a prediction.
        merged = layout.merge_segments(non_digits)
        return [SegmentedDigit(merged, _rasterize_segments([merged])[0], plausible=False)], []
    return _order_digits(digits, non_digits)


def _segment_line(line: TextLine) -> tuple[list[SegmentedDigit], list[Segment]]:
    """Return the digits of `line` and its remaining ink."""
    best, *runners_up = find_min_cost_segmentations(list(_generate_candidates(line)), len(line.segments))
    ambiguous: set[Indices] = set()
    if runners_up and runners_up[0].cost < best.cost + MIN_COST_MARGIN:
        ambiguous = {candidate.indices for candidate in best.candidates}
        ambiguous -= {candidate.indices for candidate in runners_up[0].candidates}
    # Most letters that split into digits have a vertical stroke, which is read as a 1.
    for first, second in itertools.pairwise(best.candidates):
        if "1" in (first.text, second.text) and line.can_be_letter(first.indices, second.indices):
            ambiguous |= {first.indices, second.indices}
    digits = [
        digit._replace(plausible=False) if indices in ambiguous else digit
        for indices, _, _, digit in best.candidates
        if digit
    ]
    return digits, [line.merge(candidate.indices) for candidate in best.candidates if not candidate.digit]


def _generate_candidates(line: TextLine) -> Iterator[Candidate]:
    """Yield each sequence of segments as a digit, and also as a non-digit if it can be one."""
    costs = {indices: line.compute_digit_cost(indices) for indices in sorted(set(line.iter_sequences()))}
    for indices in costs:
        if (cost := line.compute_non_digit_cost(indices)) < math.inf:
            yield Candidate(indices, cost)

    shortlist = [indices for indices, cost in costs.items() if cost < MAX_GEOMETRIC_COST or len(indices) == 1]
    for batch in itertools.batched(shortlist, RASTER_BATCH_SIZE, strict=False):
        segments = [line.merge(indices) for indices in batch]
        images = _rasterize_segments(segments)
        A2 = get_segmentation_model().forward(images.reshape(-1, PIXEL_COUNT)).A2
        for indices, segment, image, probabilities in zip(batch, segments, images, A2, strict=True):
            # A wide non-digit may contain several digits, so its cost is scaled by their number.
            cost = costs[indices] - math.log(_score_digit(probabilities)) * line.estimate_digit_count(indices)
            plausible = (
                cost < MAX_PLAUSIBLE_COST
                and segment.width <= MAX_PLAUSIBLE_ASPECT_RATIO * segment.height
                and segment.length <= MAX_PLAUSIBLE_LENGTH_RATIO * segment.size
            )
            value, confidence = int(probabilities.argmax()), float(probabilities.max())
            digit = SegmentedDigit(segment, image.copy(), plausible, value, confidence)
            yield Candidate(indices, cost, str(value), digit)


def _rasterize_segments(segments: list[Segment]) -> Array:
    points = np.array([segment.points - segment.center for segment in segments])
    return rasterize_points(points, np.array([[segment.spacing] for segment in segments], np.float32))


def _score_digit(probabilities: Array) -> float:
    """Return about 1 for a clear digit, and about 0 for a non-digit, whose probabilities are uniform."""
    ranked = sorted(probabilities.tolist())
    median, second, first = ranked[4], ranked[-2], ranked[-1]
    return max(first - median + RUNNER_UP_WEIGHT * (second - median), MIN_DIGIT_SCORE)


def find_min_cost_segmentations(candidates: Sequence[Candidate], segment_count: int) -> list[Segmentation]:
    """Return the minimum-cost exact cover of the segments, then the best one with a different text, if any.

    A partial segmentation is extended by a candidate that starts at its first unused segment. Those that
    have used the same segments have the same extensions, so only the best two of them are kept.
    """
    candidates_by_start: list[list[Candidate]] = [[] for _ in range(segment_count)]
    for candidate in candidates:
        candidates_by_start[candidate.indices[0]].append(candidate)
    # states[index of the first unused segment][later segments already used] = partial segmentations
    states: list[dict[frozenset[int], list[Segmentation]]] = [{} for _ in range(segment_count + 1)]
    states[0][frozenset()] = [Segmentation(0, "", ())]
    for start in range(segment_count):
        for used, segmentations in states[start].items():
            prefixes = _select_best_two(segmentations)
            for candidate in candidates_by_start[start]:
                if used.isdisjoint(candidate.indices):
                    covered = used.union(candidate.indices)
                    next_start = next(i for i in itertools.count(start) if i not in covered)
                    states[next_start].setdefault(covered.difference(range(start, next_start)), []).extend(
                        Segmentation(cost + candidate.cost, text + candidate.text, (*selected, candidate))
                        for cost, text, selected in prefixes
                    )
        states[start].clear()
    return _select_best_two(states[segment_count][frozenset()])


def _select_best_two(segmentations: list[Segmentation]) -> list[Segmentation]:
    best, *others = sorted(segmentations, key=lambda segmentation: segmentation.cost)
    return [best, *[other for other in others if other.text != best.text][:1]]


def _order_digits(
    digits: list[SegmentedDigit], non_digits: list[Segment]
) -> tuple[list[SegmentedDigit], list[Segment]]:
    """Sort `digits` into reading order and attach each sign to the next digit. Also return the unread ink."""
    segments = [digit.segment for digit in digits]
    lines = layout.find_reading_order([segment.box for segment in segments])
    line_by_index = {index: line for line in lines for index in line}
    signs: dict[int, str] = {}
    unread = []
    for segment in non_digits:
        nearest = sorted(line_by_index, key=lambda i: measure_gap(segments[i].box, segment.box))[:2]
        line, digit_height = line_by_index[nearest[0]], max(segments[i].height for i in nearest)
        mark = layout.classify_mark(segment, [segments[i] for i in line], digit_height)
        next_index = next((i for i in line if segments[i].center.real >= segment.center.real), -1)
        if mark is Mark.UNKNOWN or (mark is Mark.MINUS and next_index in signs):  # Two dashes are an "=".
            unread.append(segment)
        elif mark is not Mark.IGNORED:
            signs[next_index] = mark.value
    min_height = MIN_PLAUSIBLE_HEIGHT * max(segment.height for segment in segments)
    ordered = []
    for line_index, line in enumerate(lines):
        for i in line:
            plausible = digits[i].plausible and segments[i].height >= min_height
            ordered.append(digits[i]._replace(plausible=plausible, line=line_index, sign=signs.get(i, "")))
    return ordered, unread


class TextLine:
    """The segments of one text line from left to right, and the geometric costs of its candidates."""

    def __init__(self, segments: list[Segment], min_height: float, segment_limit: int) -> None:
        self.segment_limit = segment_limit
        height = max(min_height, *(segment.component_height for segment in segments))
        points = np.concatenate([segment.sampled_points for segment in segments])
        slant = layout.estimate_slant(points, height)

        def get_deslanted_span(segment: Segment) -> tuple[float, float]:
            x = segment.points.real + slant * segment.points.imag
            return float(x.min()), float(x.max())

        # A scribble has too many sequences to evaluate, so adjacent segments are merged in advance.
        line_width = np.ptp([segment.center.real for segment in segments])
        max_count = segment_limit * math.ceil(line_width / height + EPSILON)
        segments = sorted(segments, key=lambda segment: sum(get_deslanted_span(segment)))
        batches = itertools.batched(segments, math.ceil(len(segments) / max_count), strict=False)
        self.segments = [layout.merge_segments(batch) if len(batch) > 1 else batch[0] for batch in batches]
        self.spans = [get_deslanted_span(segment) for segment in self.segments]

        heights = {segment.component_box: segment.component_height for segment in segments}
        self.digit_heights = [  # For each segment, the height of the tallest component near it.
            max(min_height, *(size for box, size in heights.items() if measure_gap(segment.box, box) <= size))
            for segment in self.segments
        ]
        self.distances: list[dict[int, float]] = [{} for _ in self.segments]  # To neighbors only.
        for (i, first), (j, second) in itertools.combinations(enumerate(self.segments), 2):
            if measure_gap(first.box, second.box) < MAX_NEIGHBOR_GAP * self._get_digit_height((i, j)):
                self.distances[i][j] = self.distances[j][i] = first.measure_distance(second)

        short = {
            i: segment
            for i, segment in enumerate(self.segments)
            if segment.component_height < MIN_DIGIT_HEIGHT * self.digit_heights[i]
        }
        tall = [segment for i, segment in enumerate(self.segments) if i not in short]
        digits = [layout.merge_segments(component) for component in layout.group_by_component(tall)]
        self.mark_indices = {
            i for i in short if layout.classify_mark(short[i], digits, self.digit_heights[i]) != Mark.UNKNOWN
        }

    def iter_sequences(self) -> Iterator[Indices]:
        """Yield sequences of adjacent segments, in several sort orders: a bar may extend past a neighbor."""
        by_center = list(range(len(self.segments)))
        orders = [by_center, *(sorted(by_center, key=lambda i: self.spans[i][edge]) for edge in (0, 1))]
        if self.mark_indices:
            orders += [[i for i in order if i not in self.mark_indices] for order in orders]
        for order in orders:
            for start in range(len(order)):
                for stop in range(start + 1, min(start + self.segment_limit, len(order)) + 1):
                    indices = tuple(sorted(order[start:stop]))
                    max_width = MAX_CANDIDATE_WIDTH * self._get_digit_height(indices)
                    if len(indices) > 1 and get_width(self._get_box(indices)) > max_width:
                        break
                    yield indices

    def merge(self, indices: Indices) -> Segment:
        return layout.merge_segments([self.segments[i] for i in indices])

    def estimate_digit_count(self, indices: Indices) -> float:
        """Return how many digits fit in the candidate's width, at least 1."""
        left, right = self._get_span(indices)
        height = max(get_height(self._get_box(indices)), MIN_DIGIT_HEIGHT * self._get_digit_height(indices))
        return max(1, (right - left) / DIGIT_PITCH / height)

    def compute_digit_cost(self, indices: Indices) -> float:
        digit_height, (left, right) = self._get_digit_height(indices), self._get_span(indices)
        height = max(get_height(self._get_box(indices)), MIN_EXTENT * digit_height)
        return (
            HEIGHT_COST * max(0, MIN_DIGIT_HEIGHT - height / digit_height) ** 2
            + WIDTH_COST * max(0, (right - left) / height - MAX_DIGIT_ASPECT_RATIO)
            + ABSORBED_MARK_COST * sum(not self._find_neighbors((i,)) for i in self.mark_indices & {*indices})
            + self._compute_gap_cost(indices)
            + self._compute_cut_cost(indices)
            + self._compute_offset_cost(indices)
        )

    def compute_non_digit_cost(self, indices: Indices) -> float:
        """Return the cost of being a mark or unread ink, which is infinite unless the candidate is short."""
        if len(indices) == 1 and indices[0] in self.mark_indices:
            return MARK_COST + CONTACT_COST * len(self._find_neighbors(indices))
        if get_height(self._get_box(indices)) < MIN_DIGIT_HEIGHT * self._get_digit_height(indices):
            unread_cost = UNREAD_COST * self.estimate_digit_count(indices)
            return unread_cost + self._compute_gap_cost(indices) + self._compute_cut_cost(indices)
        return math.inf

    def can_be_letter(self, first: Indices, second: Indices) -> bool:
        box = self._get_box(first + second)
        is_narrow = get_width(box) < MAX_LETTER_ASPECT_RATIO * get_height(box)
        return is_narrow and not self._find_neighbors(first, MAX_LETTER_GAP).isdisjoint(second)

    def _compute_gap_cost(self, indices: Indices) -> float:
        """Penalize the longest edge of the segments' minimum spanning tree (Prim's algorithm)."""
        current, max_gap = indices[0], 0.0
        unvisited = dict.fromkeys(indices[1:], math.inf)
        while unvisited:
            unvisited = {i: min(gap, self.distances[current].get(i, gap)) for i, gap in unvisited.items()}
            current = min(unvisited, key=unvisited.__getitem__)
            max_gap = max(max_gap, unvisited.pop(current))
        height = max(self._get_digit_height(indices), get_height(self._get_box(indices)))
        return GAP_COST * max(0, max_gap / height - CONTACT_DISTANCE)

    def _compute_cut_cost(self, indices: Indices) -> float:
        """Penalize separating the candidate from segments that touch it or overlap it horizontally."""
        (left, right), max_overlap = self._get_span(indices), 0.0
        padding = MIN_EXTENT * self._get_digit_height(indices)
        for other in {j for i in indices for j in self.distances[i]}.difference(indices, self.mark_indices):
            start, stop = self.spans[other]
            overlap = min(right, stop) - max(left, start) + padding
            max_overlap = max(max_overlap, overlap / (min(right - left, stop - start) + padding))
        return CONTACT_COST * len(self._find_neighbors(indices)) + OVERLAP_COST * max_overlap**2

    def _compute_offset_cost(self, indices: Indices) -> float:
        """Penalize vertical offset: adjacent digits share a top or baseline, unlike halves of a digit."""
        _, top, _, bottom = layout.merge_boxes([self.segments[i].component_box for i in indices])
        offset = 0.0
        for other in self._find_neighbors(indices, OFFSET_DISTANCE) - self.mark_indices:
            _, other_top, _, other_bottom = self.segments[other].component_box
            min_shift, max_shift = sorted((other_top - top, other_bottom - bottom))
            offset = max(offset, min_shift, -max_shift)  # Positive only if both edges shift the same way.
        return OFFSET_COST * offset / self._get_digit_height(indices)

    def _find_neighbors(self, indices: Indices, max_distance: float = CONTACT_DISTANCE) -> set[int]:
        max_distance *= self._get_digit_height(indices)
        return {j for i in indices for j, gap in self.distances[i].items() if gap < max_distance} - {*indices}

    def _get_box(self, indices: Indices) -> Box:
        return layout.merge_boxes([self.segments[i].box for i in indices])

    def _get_digit_height(self, indices: Indices) -> float:
        return max(self.digit_heights[i] for i in indices)

    def _get_span(self, indices: Indices) -> tuple[float, float]:
        return min(self.spans[i][0] for i in indices), max(self.spans[i][1] for i in indices)
