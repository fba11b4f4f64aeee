from functools import partial
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from atrlib import sparse_code
from atrlib.classifiers import support
from atrlib.classifiers.base import class_pairs, one_against_one, unit_rows
from atrlib.classifiers.sparse import Matching, SparseRepresentation
from atrlib.classifiers.subspace import Conjugation, SupportSubspaces
from atrlib.classifiers.svm import SupportVectorMachine


def index(vectors, members):
    """Eqs. 3 and 5, through the decision matrix."""
    q = members.T @ np.linalg.pinv(members @ members.T, rcond=1e-11, hermitian=True) @ members
    return np.einsum("ij,jk,ik->i", vectors, q, vectors) / (vectors**2).sum(axis=1)


@pytest.fixture
def descriptors(rng):
    return rng.gamma(0.5, size=(150, 16)), np.arange(150) // 10, np.arange(15) % 3


def test_msrc_is_equations_13_and_14_with_unsquared_residuals(rng, descriptors):
    atoms, source, labels = descriptors
    chips = [rng.gamma(0.5, size=(count, 16)) for count in (1, 4)]
    scores = SparseRepresentation(*descriptors, 0.3, "active-set").scores(chips)
    atoms = unit_rows(atoms)
    for chip, found in zip(map(unit_rows, chips), scores, strict=True):
        codes = sparse_code(chip, atoms, 0.3, "cvxpy").toarray()
        residuals = [
            np.linalg.norm(chip - codes * (labels[source] == c) @ atoms, axis=1) for c in range(3)
        ]
        np.testing.assert_allclose(-found, np.mean(residuals, axis=1), atol=1e-3)


@pytest.mark.parametrize("solver", ["active-set", "cvxpy"])
def test_a_dictionary_too_small_to_reach_a_descriptor_still_scores(solver):
    model = SparseRepresentation(np.eye(4)[:2], np.arange(2), np.arange(2), 0.1, solver)
    np.testing.assert_allclose(
        model.scores([np.array([[0, 0.6, 0.8, 0]])]), [[-1, -0.8]], atol=1e-6
    )


def test_matching_counts_the_votes_of_nearest_atoms(rng, descriptors):
    atoms, source, labels = descriptors
    chip = rng.gamma(0.5, size=(20, 16))
    votes = np.bincount(labels[source[cdist(chip, atoms, "cosine").argmin(axis=1)]], minlength=3)
    np.testing.assert_array_equal(np.floor(20 * Matching(*descriptors).scores([chip])[0]), votes)


@pytest.mark.parametrize("through_matrix", [False, True])
def test_the_index_matches_the_decision_matrix_at_any_rank(rng, through_matrix):
    full, deficient = rng.normal(size=(6, 30)), rng.normal(size=(50, 4)) @ rng.normal(size=(4, 30))
    classes, tests = (
        [full, deficient, np.vstack([full[:3], full[:3] * 2])],
        rng.normal(size=(5, 30)),
    )
    model = Conjugation.fit(np.vstack(classes), np.repeat(range(3), [6, 50, 6]), through_matrix)
    np.testing.assert_array_equal(np.diff(model.ends, prepend=0), [6, 4, 3])
    np.testing.assert_allclose(
        model.scores(list(tests)).T, [index(tests, c) for c in classes], atol=1e-9
    )


@pytest.mark.parametrize(
    "fit",
    [
        partial(Conjugation.fit, through_matrix=False),
        partial(SupportSubspaces.fit, choose=partial(support.prune, size=None)),
    ],
)
def test_more_vectors_than_dimensions_still_separate(rng, fit):
    labels = np.arange(200) % 2
    vectors = rng.normal(size=(200, 8)) * np.where(np.arange(8) // 4 == labels[:, None], 1, 0.02)
    vectors[2] = vectors[0]
    scores = fit(vectors[:150], labels[:150]).scores(list(vectors[150:]))
    assert (scores.argmax(axis=1) == labels[150:]).mean() > 0.95


def pruned_plainly(classes, size):
    kept = [list(range(len(members))) for members in classes]
    while True:
        leaving = []
        for own in 0, 1:
            mine, theirs = classes[own][kept[own]], classes[1 - own][kept[1 - own]]
            if len(mine) > (size or 1):
                alone = [index(mine[[i]], np.delete(mine, i, axis=0))[0] for i in range(len(mine))]
                margins = alone - index(mine, theirs)
                leaving += [(own, margins.argmin())] * bool(size or margins.min() <= 0)
        if not leaving:
            return kept
        for own, worst in leaving:
            del kept[own][worst]


@pytest.mark.parametrize("size", [None, 5])
@pytest.mark.parametrize("seed", range(4))
def test_pruning_by_updates_equals_pruning_from_scratch(seed, size):
    rng = np.random.default_rng(seed)
    a, b = (
        unit_rows(rng.normal(size=(n, 40)) + rng.normal(size=40) * 1.2, float) for n in (14, 12)
    )
    a[:2], b[:1] = b[:2].copy(), a[:1].copy()  # Strays, which pruning must find.
    kept = pruned_plainly([a, b], size)
    assert 0 not in kept[0] and 0 not in kept[1]
    model = SupportSubspaces.fit(
        np.vstack([a, b]), np.repeat([0, 1], [14, 12]), partial(support.prune, size=size)
    )
    tests = rng.normal(size=(6, 40))
    margins = index(tests, a[kept[0]]) - index(tests, b[kept[1]])
    scores = model.scores(list(tests))
    np.testing.assert_allclose(scores[:, 0] - scores[:, 1], margins, atol=1e-8)
    whole = np.where(margins > 0, index(tests, a), index(tests, b))
    np.testing.assert_allclose(scores.max(axis=1), whole, atol=1e-8)
    assert model.diagnostics()["vectors_kept"] == (len(kept[0]) + len(kept[1])) / 2


def test_classes_that_cannot_be_separated_are_not_pruned_away(rng):
    a, b = (unit_rows(rng.normal(size=(n, 80)) + 1, float) for n in (40, 30))
    assert min(map(len, pruned_plainly([a, b], None))) < 5
    kept, _ = support.prune(a @ a.T, b @ b.T, a @ b.T, size=None)
    assert kept[0].all() and kept[1].all()


def test_the_exhaustive_search_finds_the_best_pair_of_subsets(rng):
    a, b = (unit_rows(rng.normal(size=(6, 5)), float) for _ in range(2))

    def recognised(first, second):
        lead = index(both := np.vstack([a, b]), a[first]) - index(both, b[second])
        return (lead[:6] > 0).sum() + (lead[6:] < 0).sum()

    kept, _ = support.search_exhaustively(a @ a.T, b @ b.T, a @ b.T, size=2)
    subsets = list(map(list, combinations(range(6), 2)))
    assert recognised(*kept) == max(recognised(*pair) for pair in product(subsets, subsets))
    with pytest.raises(ValueError, match="limit"):
        support.search_exhaustively(*[np.eye(200)] * 3, size=5)


def test_a_three_way_tie_goes_to_the_same_class_in_any_order():
    lead = np.array([[0, 0.1, -0.3], [-0.1, 0, 0.12], [0.3, -0.12, 0]])
    for order in permutations(range(3)):
        margins = np.array([[lead[order[i], order[j]] for i, j in class_pairs(3)]])
        scores = one_against_one(margins, 3)[0]
        assert scores.round().tolist() == [1, 1, 1] and scores[order.index(2)] == scores.max()
        assert len(set(scores)) == 3


@pytest.mark.parametrize("classes", [2, 4])
def test_the_svm_equals_scikit_learns(rng, classes):
    labels = np.arange(90) % classes
    vectors = unit_rows(rng.normal(size=(90, 6)) + np.eye(6)[labels] * 1.5, float)
    model = SupportVectorMachine.fit(vectors[:60], labels[:60])
    peer = SVC(C=model.penalty, gamma=model.gamma, break_ties=True).fit(vectors[:60], labels[:60])
    np.testing.assert_array_equal(
        model.scores(list(vectors[60:])).argmax(axis=1), peer.predict(vectors[60:])
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_svm_chooses_its_settings_whatever_the_order_of_the_chips(seed):
    rng, labels = np.random.default_rng(seed), np.arange(60) % 3
    vectors, order = rng.normal(size=(60, 6)) + np.eye(6)[labels], rng.permutation(60)
    one, two = (SupportVectorMachine.fit(vectors[o], labels[o]) for o in (slice(None), order))
    assert (one.gamma, one.penalty) == pytest.approx((two.gamma, two.penalty))
