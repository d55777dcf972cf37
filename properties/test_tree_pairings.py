"""The statements of "Universality of AMP via Tree Pairings".

Each test holds for every case that `generate_cases` draws. `assert_converges` runs the claim's own
check, which is in the module of the same name under ampverify/claims/tree_pairings/.
"""

from hypothesis import example, given

from ampverify.claims import CLAIMS
from ampverify.claims.tree_pairings.bad_subtree_sums import BadSubtreeSumCase
from ampverify.claims.tree_pairings.bad_subtrees import BadSubtrees
from ampverify.claims.tree_pairings.empirical_moments import EmpiricalMomentCase
from ampverify.claims.tree_pairings.entrywise_moments import Moment
from ampverify.claims.tree_pairings.excess_bounds import ExcessCase
from ampverify.claims.tree_pairings.injective_labellings import InjectiveCase
from ampverify.claims.tree_pairings.iteration_horizon import Horizon
from ampverify.claims.tree_pairings.labelling_cases import AllLabellings
from ampverify.claims.tree_pairings.similarity_classes import SimilarityCase
from ampverify.claims.tree_pairings.spiked_wick import SpikedMoment
from ampverify.claims.tree_pairings.tree_expansion import TreeExpansionCase
from ampverify.claims.tree_pairings.tree_factorisation import Factorisation
from ampverify.claims.tree_pairings.tree_universality import TreeMeanCase
from ampverify.claims.tree_pairings.wick_algebra import Basis
from ampverify.claims.tree_pairings.wick_pairing import Monomials
from ampverify.claims.tree_pairings.wick_state_evolution import WickSumCase
from ampverify.testing import assert_converges
from properties.cases import generate_cases

# An iteration is a tuple (f_0, f_1, ...) of polynomials, each with its constant term first.
IDENTITY = (0, 1)
SQUARE = (0, 0, 1)
QUADRATIC = (1, -1, 2)


# Trees and their labellings


@given(generate_cases("tree-expansion"))
@example(TreeExpansionCase((IDENTITY, SQUARE)))
def test_tree_expansion_iterate_is_a_sum_over_non_backtracking_trees(case):
    """Lemma 2.2, with the remainder that the paper omits. Over non-backtracking labelled trees T,

    E (x_i^t - sum_T Val(T))^2 = O(1/N).
    """
    assert_converges(CLAIMS["tree-expansion"], case=case)


@given(generate_cases("excess-bounds"))
@example(ExcessCase(AllLabellings(8)))
def test_excess_bounds_excess_bounds_every_irregularity(case):
    """Lemmas 2.9 to 2.12 and Proposition 2.13. If each edge of a labelling occurs at least twice,
    then

        Delta = edges/2 - vertices + 1 >= 0,   |T_3| = 2 Delta,   sum of (b_ij > 2) <= 6 Delta.
    """
    assert_converges(CLAIMS["excess-bounds"], case=case)


@given(generate_cases("bad-subtrees"))
@example(BadSubtrees(AllLabellings(8)))
def test_bad_subtrees_everything_below_the_bad_subtree_is_paired(case):
    """Proposition 4.16. The branch vertices of a bad subtree are connected, and its boundary
    consists of pairs (v, w) with

        Delta(T_v * T_w) = 0.
    """
    assert_converges(CLAIMS["bad-subtrees"], case=case)


@given(generate_cases("tree-factorisation"))
@example(Factorisation(AllLabellings(6), subtree_vertices=(1, 4)))
def test_tree_factorisation_value_is_a_product_over_subtrees(case):
    """Lemmas 4.3 and 4.18. A tree's value factors at any subtree. At its bad subtree B,

    Val(T) = Val_1(B) prod over boundary pairs (v, w) of Val_2(T_v * T_w).
    """
    assert_converges(CLAIMS["tree-factorisation"], case=case)


# The Wick product


@given(generate_cases("wick-pairing"))
@example(Monomials(2, (3, 2)))
def test_wick_pairing_labellings_of_excess_zero_are_pairings(case):
    """Lemma 2.14 and Propositions 2.15, 2.16 and 3.4. The number of labellings of T with excess 0
    is

        Wick(T) = sum over pairings of the root's children of prod Wick(T_a * T_b).
    """
    assert_converges(CLAIMS["wick-pairing"], case=case)


@given(generate_cases("wick-algebra"))
@example(Basis(5))
def test_wick_algebra_wick_product_is_an_inner_product(case):
    """Lemma 3.3. Gluing at the root is commutative and associative, and for any a other than 0,

    sum over trees S and T of a_S a_T Wick(S * T) > 0.
    """
    assert_converges(CLAIMS["wick-algebra"], case=case)


@given(generate_cases("tree-universality"))
@example(TreeMeanCase(6))
def test_tree_universality_mean_value_of_a_tree_is_its_wick_product(case):
    """Theorem 3.5. For any tree T and any entry law, summed over non-backtracking labellings,

    E Val(T) = Wick(T) + O(N^(-1/2)).
    """
    assert_converges(CLAIMS["tree-universality"], case=case)


@given(generate_cases("wick-state-evolution"))
@example(WickSumCase((IDENTITY, QUADRATIC), 4))
def test_wick_state_evolution_wick_products_add_up_to_gaussian_moments(case):
    """Lemmas 4.1 and 4.6 and Propositions 4.2 and 4.4. Over the trees T of (x^t)^(2m),

    sum_T Wick(T) prod_v c_v = tau_t^(2m) (2m - 1)!!.
    """
    assert_converges(CLAIMS["wick-state-evolution"], case=case)


# The error terms


@given(generate_cases("injective-labellings"))
@example(InjectiveCase((IDENTITY, QUADRATIC), 2))
def test_injective_labellings_state_evolution_overcounts_repeated_labels(case):
    """Lemma 4.7, with the root's label excluded. A class of excess 0 with k labels has

    Val-bar - E Val = (1 - (N - 1)_k / N^k) prod_v c_v.
    """
    assert_converges(CLAIMS["injective-labellings"], case=case)


@given(generate_cases("similarity-classes"))
@example(SimilarityCase((IDENTITY, QUADRATIC), 4))
def test_similarity_classes_each_class_sums_to_a_product_of_variances(case):
    """Proposition 4.10 and Lemma 4.11. At most N^(4r/K_1) similarity classes have defect r, and
    each has

        total weight = prod over inner vertices of c_v, times prod over leaves of tau^2.
    """
    assert_converges(CLAIMS["similarity-classes"], case=case)


@given(generate_cases("bad-subtree-sums"))
@example(BadSubtreeSumCase((IDENTITY, QUADRATIC), 3))
def test_bad_subtree_sums_trees_with_one_bad_subtree_sum_to_wick_products(case):
    """Propositions 4.17 and 4.19. At most N^(4 Delta/K_1) bad subtrees B have excess Delta, and the
    trees that share one have

        sum_T E Val(T) = E Val_1(B) (prod over boundary pairs of Wick products + O(1/N)).
    """
    assert_converges(CLAIMS["bad-subtree-sums"], case=case)


# The main theorems


@given(generate_cases("entrywise-moments"))
@example(Moment((IDENTITY, QUADRATIC), (0, 2), law="rademacher"))
def test_entrywise_moments_each_coordinate_has_gaussian_moments(case):
    """Theorem 1.3, at a fixed step. For polynomial AMP under any entry law, with y^t ~ N(0,
    tau_t^2),

        E prod_t (x_i^t)^(m_t) = E prod_t (y^t)^(m_t) + O(N^(-1/2)).
    """
    assert_converges(CLAIMS["entrywise-moments"], case=case)


@given(generate_cases("empirical-moments"))
@example(EmpiricalMomentCase((IDENTITY, SQUARE), 2))
def test_empirical_moments_averages_over_coordinates_concentrate(case):
    """Theorem 1.4. For polynomial AMP under any entry law,

    Var(sum_i (x_i^t)^m / N) = O(1/N).
    """
    assert_converges(CLAIMS["empirical-moments"], case=case)


@given(generate_cases("iteration-horizon"))
@example(Horizon(2))
def test_iteration_horizon_state_evolution_fails_after_log_n_steps(case):
    """Proposition 4.20, as an experiment. With f(x) = x^D, normalised so that tau_t = 1, the first
    step at which |x^t|^2/N leaves (1/2, 2) has

        median <= log N / log D.
    """
    assert_converges(CLAIMS["iteration-horizon"], case=case)


@given(generate_cases("spiked-wick"))
@example(SpikedMoment((IDENTITY, (0, 1, 1)), 2, snr=2))
def test_spiked_wick_coloured_wick_products_give_spiked_state_evolution(case):
    """Section 5, a conjecture. For A = (lambda/N) v v' + W, over coloured trees T,

    sum_T Wick_S(T) prod_u c_u = E (mu_t V + sigma_t Z)^m = lim sum_i (x_i^t)^m / N.
    """
    assert_converges(CLAIMS["spiked-wick"], case=case)
