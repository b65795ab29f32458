"""The samples that refits learn from, in bounded memory.

Before each refit, `measure` and then `survey` go over every slot. They find the columns' scales and the
boxes, and list the samples to use in `order`. Repeats of one input are left off that list. Once the store is
full, a new sample replaces one from where the samples lie thickest.
"""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.gp.region import (
    BOXES,
    EVERYWHERE,
    HALF_WIDTH,
    MIDDLE,
    Region,
    make_region,
    nearest,
    stretch,
)
from srfgp.agents.models.learning.arrays import fill
from srfgp.support.arrays import put
from srfgp.support.jit import formula, hot, record

MAX_ROWS = 32_768
MAX_NUMBERS = 2**23  # 64 MB, which limits the rows of wide models
# Inputs beyond so many deviations from the centre set no scales, if there are two at most, or this share.
STRAYS, RARE = (8.0, 30.0), (0.0, 0.01)
RUN = 16  # strays in a row, which show that the system has moved on
TOUCHING = 0.1  # extents, on average over the inputs, within which a sample repeats a box's first
REPEATS, REPEATED_SHARE = 24, 0.08  # so many repeats of each are used, and this share of the list more
# A repeat whose outputs are within these shares of the noise or the deviation of the first's says only that
# the system stands still. Many such would make it seem to have no noise.
ALIKE_NOISE, ALIKE_SPREAD = 0.2, 0.01
LEAP = 10.0  # growth of an extent which shows that an input was only jittering before
CONTESTANTS = 16  # stored samples, of which the least isolated gives way to a new one
SCATTER = 2_654_435_761  # a prime: a survey visits slots in an order that jumps along the trajectory

ARRIVAL, WEIGHT, ISOLATION, BACKED, CURRENT = range(5)  # columns of Store.notes
CENTRE, SPREAD = range(2)  # rows of Store.scales
TOTAL, MEAN, SQUARES, FOURTHS = range(4)  # rows of each of Store.moments


class Store(NamedTuple):
    rows: np.ndarray  # (capacity, in + out)
    notes: np.ndarray  # (capacity, 5). A repeat has no isolation. One in a run of surprises is backed.
    order: np.ndarray  # (2 * capacity,), slots: the survey's, and then later arrivals
    scales: np.ndarray  # (2, in + out)
    varies: np.ndarray  # (in + out,)
    moments: np.ndarray  # (3, 4, in + out), of the samples within each of STRAYS, and then of all
    region: Region  # boxes around the listed samples
    seeds: Region  # each box's first sample, in extents: deviations that ignore a crowd at the centre
    seed_slots: np.ndarray  # (BOXES,)
    repeats: np.ndarray  # (BOXES,), of each seed
    latest: np.ndarray  # (3,), slots
    count: Any  # a record


def make_store(inputs: int, outputs: int, seed: int) -> Store:
    columns = inputs + outputs
    capacity = max(min(MAX_ROWS, MAX_NUMBERS // columns), 2048)
    return Store(
        np.zeros((capacity, columns)),
        np.zeros((capacity, 5)),
        np.zeros(2 * capacity, np.int64),
        np.array([np.zeros(columns), np.ones(columns)]),
        np.zeros(columns),
        np.zeros((3, 4, columns)),
        make_region(inputs, outputs, BOXES),
        make_region(inputs, outputs, BOXES),
        np.zeros(BOXES, np.int64),
        np.zeros(BOXES),
        np.zeros(3, np.int64),
        record(seen=0, surprises=0, listed=0, boxes=0, strays=0, woken=0, random=1 + seed % 2**30),
    )


@formula
def stored(store: Store) -> int:
    return min(int(store.count.seen), len(store.rows))


@formula
def random_below(store: Store, limit: int) -> int:
    """Park and Miller's generator, whose state fits in a float."""
    store.count.random = int(store.count.random) * 48271 % 2147483647
    return int(store.count.random) * limit // 2147483647


@hot
def draw(store: Store) -> int:
    """A listed slot at random, as often as it is current."""
    slot = 0
    for _ in range(4 * CONTESTANTS):
        slot = store.order[random_below(store, int(store.count.listed))]
        if (
            store.notes[slot, CURRENT] == 1
            or random_below(store, 10_000) < 10_000 * store.notes[slot, CURRENT]
        ):
            break
    return slot


@hot
def straying(store: Store, slot: int) -> float:
    """The most deviations that any of a sample's inputs lies from the centre."""
    furthest = 0.0
    for i in range(len(store.region.unit)):
        furthest = max(furthest, abs(store.rows[slot, i] - store.scales[CENTRE, i]) / store.scales[SPREAD, i])
    return furthest


@hot
def keep(store: Store, x: np.ndarray, y: np.ndarray, weight: float, surprising: bool) -> int:
    """Return the sample's slot."""
    count, notes, slot = store.count, store.notes, int(store.count.seen)
    for contestant in range(CONTESTANTS if slot >= len(notes) else 0):
        other = random_below(store, len(notes))
        if (
            contestant == 0
            or notes[other, ISOLATION] * notes[other, CURRENT] < notes[slot, ISOLATION] * notes[slot, CURRENT]
        ):
            slot = other
    put(store.rows[slot], 0, x)
    put(store.rows[slot], len(x), y)
    notes[slot, ARRIVAL], notes[slot, WEIGHT], notes[slot, ISOLATION] = count.seen, weight, np.inf
    notes[slot, CURRENT] = 1.0
    notes[slot, BACKED], store.latest[int(count.seen) % len(store.latest)] = False, slot
    count.surprises = count.surprises + 1 if surprising else 0
    for recent in store.latest:
        notes[recent, BACKED] = notes[recent, BACKED] or count.surprises >= len(store.latest)
    count.seen += 1
    count.strays = count.strays + 1 if straying(store, slot) > STRAYS[0] else 0
    count.woken = count.woken or count.strays >= RUN
    return slot


@hot
def measure(store: Store, slot: int) -> None:
    """Add a sample to the moments, by Welford's method. Its weight applies to its outputs alone."""
    if slot == 0:
        fill(store.moments, 0.0)
    if not store.notes[slot, ISOLATION]:
        return
    row, inputs, furthest = store.rows[slot], len(store.region.unit), straying(store, slot)
    for kind in range(int(furthest > STRAYS[0]) + int(furthest > STRAYS[1]), len(store.moments)):
        moments = store.moments[kind]
        for j in range(len(row)):
            weight, gap = 1.0 if j < inputs else store.notes[slot, WEIGHT] + 1e-300, row[j] - moments[MEAN, j]
            square = gap * gap * weight * (moments[TOTAL, j] / (moments[TOTAL, j] + weight))
            moments[SQUARES, j] += square
            moments[FOURTHS, j] += min(square, 1e150) ** 2
            moments[TOTAL, j] += weight
            moments[MEAN, j] += gap * (weight / moments[TOTAL, j])


@hot
def set_scales(store: Store) -> float:
    """Follow the moments that have moved far, and clear the list. Return the most that an extent grew."""
    count, scales, inputs, growth = store.count, store.scales, len(store.region.unit), 0.0
    kind, total = len(STRAYS), store.moments[len(STRAYS), TOTAL, 0]
    while (
        kind
        and not count.woken
        and store.moments[kind - 1, TOTAL, 0] >= max(total - max(RARE[kind - 1] * total, 2), 3)
    ):
        kind -= 1
    moments = store.moments[kind]
    for j in range(scales.shape[1]):
        mean, spread = moments[MEAN, j], np.sqrt(moments[SQUARES, j] / moments[TOTAL, j])
        varies = spread > max(1e-12 * abs(mean), 1e-30)
        if not varies:  # confidence in a constant output grows with its samples
            spread = max(abs(mean), 1.0) / (1.0 if j < inputs else moments[TOTAL, 0])
        extent = max(np.sqrt(moments[FOURTHS, j] / moments[SQUARES, j] / 3), spread) if varies else spread
        if j < inputs and varies:  # an input that was constant has taught nothing wrong
            growth = max(growth, extent * store.seeds.unit[j] if store.varies[j] else LEAP)
        moved = abs(np.log(spread / scales[SPREAD, j])) > 0.4 or abs(mean - scales[CENTRE, j]) > 0.5 * spread
        if moved or not varies or not store.varies[j]:  # a smaller step would only disturb the network
            scales[CENTRE, j], scales[SPREAD, j] = mean, spread
        store.varies[j] = varies
        if j < inputs:
            store.region.unit[j], store.seeds.unit[j] = 1 / scales[SPREAD, j], 1 / extent
        else:
            store.region.variance[j - inputs], store.seeds.variance[j - inputs] = (
                scales[SPREAD, j] ** 2,
                extent**2,
            )
    for region in (store.region, store.seeds):
        fill(region.boxes[MIDDLE], EVERYWHERE)
        fill(region.boxes[HALF_WIDTH], 0.0)
    fill(store.repeats, 0.0)
    count.listed = count.boxes = count.woken = 0
    return growth


@hot
def survey(store: Store, slot: int, remote: float, noise: np.ndarray) -> bool:
    """List a sample and put it in a box, unless it is remote or one repeat too many. Say whether."""
    count, seeds, notes = store.count, store.seeds, store.notes
    x = store.rows[slot, : len(seeds.unit)]
    if straying(store, slot) > remote:
        notes[slot, ISOLATION] = TOUCHING  # it may yet set the scales, but is soon replaced
        return False
    box = nearest(seeds, x, 0.0)
    isolation = np.sqrt(min(seeds.distances[box] / len(x), STRAYS[0] ** 2))
    if isolation < TOUCHING:
        alike = True
        for o in range(len(noise)):
            gap = store.rows[slot, len(x) + o] - store.rows[store.seed_slots[box], len(x) + o]
            alike &= gap**2 < max(ALIKE_NOISE**2 * noise[o], ALIKE_SPREAD**2 * seeds.variance[o])
        store.repeats[box] += not alike
        if alike or store.repeats[box] > REPEATS + REPEATED_SHARE * count.listed:
            notes[slot, ISOLATION] = 0.0
            return False
    elif count.boxes < BOXES:
        box = int(count.boxes)
        count.boxes, store.seed_slots[box] = box + 1, slot
        for i in range(len(x)):
            seeds.boxes[MIDDLE, i, box] = store.region.boxes[MIDDLE, i, box] = x[i]
    stretch(store.region, x, box, 1.0)
    before = notes[slot, ISOLATION]  # seeds differ between surveys, so an average tells the density better
    notes[slot, ISOLATION] = (
        max(isolation, 1e-9) if before == np.inf else 0.7 * before + 0.3 * isolation + 1e-9
    )
    append(store, slot)
    return True


@formula
def append(store: Store, slot: int) -> None:
    if store.count.listed < len(store.order):
        store.order[int(store.count.listed)] = slot
        store.count.listed += 1
