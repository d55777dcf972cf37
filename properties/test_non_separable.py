"""The statements of "On Universality of Non-Separable Approximate Message Passing Algorithms".

Each test holds for every case that `generate_cases` draws. `assert_converges` runs the claim's own
check, which is in the module of the same name under ampverify/claims/non_separable/.
"""

from hypothesis import example, given

from ampverify.claims import CLAIMS
from ampverify.claims.non_separable.asymmetric_universality import AsymmetricAmpCase
from ampverify.claims.non_separable.bcp_approximability import Approximation
from ampverify.claims.non_separable.correlated_design import Design
from ampverify.claims.non_separable.fourth_moment import Fluctuation
from ampverify.claims.non_separable.gaussian_identities import Stein, Wick
from ampverify.claims.non_separable.haar_networks import HaarPattern
from ampverify.claims.non_separable.lemma_e5 import AllGluings
from ampverify.claims.non_separable.lipschitz_stability import StabilityCase
from ampverify.claims.non_separable.moment_matching import MomentMatchingCase
from ampverify.claims.non_separable.network_cases import SQUARE
from ampverify.claims.non_separable.network_expansion import NetworkExpansionCase
from ampverify.claims.non_separable.network_moments import EnumeratedNetwork
from ampverify.claims.non_separable.non_universality import NonUniversalCase
from ampverify.claims.non_separable.perturbed_iteration import FirstIterate, PerturbedAmpCase
from ampverify.claims.non_separable.quantile_approximation import QuantileCase
from ampverify.claims.non_separable.sensing import Sensing
from ampverify.claims.non_separable.separable_approximability import SeparableApproximation
from ampverify.claims.non_separable.tensor_sets import TensorSet
from ampverify.claims.non_separable.universality import SymmetricAmpCase
from ampverify.claims.non_separable.weighted_approximation import WeightedApproximation
from ampverify.ensembles import Rectangular, TwoPoint, Wigner
from ampverify.functions import Mixed, Relu, Separable, Tanh, TensorPolynomial, Term
from ampverify.tensors import (
    Alternating,
    Diagonal,
    GaussianVector,
    Matrix,
    OfOrder,
    Overlap,
    PeriodicVector,
    Rotated,
    Transposed,
)
from ampverify.testing import assert_converges
from properties.cases import generate_cases

ONES = PeriodicVector()
# f_t = 0.8 z_t - 0.15 z_t^2, in each coordinate
QUADRATIC = TensorPolynomial(
    (Term(Diagonal(), coefficient=0.8), Term(Diagonal(), lags=(0, 0), coefficient=-0.15))
)
# tanh with the current and the previous iterate, and a periodic vector as side information
TANH_WITH_MEMORY = Mixed(Separable(Tanh(2.0)), (1.0, -0.5), PeriodicVector((0.5, -1.0, 0.0)))


# Random matrices and Gaussian tools


@given(generate_cases("wigner-moments"))
@example(Wigner("sparse"))
def test_wigner_moments_entries_have_variance_one_over_n_and_bounded_moments(case):
    """Assumptions 2.2 and 3.2. The entries of W are independent up to symmetry, and

    E W[i, j] = 0,   E W[i, j]^2 = 1/n,   E |W[i, j]|^k <= C_k n^(-k/2).
    """
    assert_converges(CLAIMS["wigner-moments"], case=case)


@given(generate_cases("gaussian-identities"))
@example(Stein(((1.0, 3, 0), (0.5, 1, 1)), correlation=0.6))
@example(Wick(Overlap(), (0, 0, 0, 0)))
def test_gaussian_identities_stein_wick_and_hypercontractivity_hold(case):
    """Lemmas F.3 to F.5. Gaussian moments are sums over pairings. For X ~ N(0, Sigma) and p of
    degree k,

        E[X g(X)] = Sigma E[grad g(X)],   |p - E p|_q <= (q - 1)^(k/2) |p - E p|_2.
    """
    assert_converges(CLAIMS["gaussian-identities"], case=case)


# Tensors with the bounded composition property (BCP)


@given(generate_cases("bcp-families"))
@example(TensorSet((OfOrder(Alternating(), 4), GaussianVector())))
def test_bcp_families_every_admissible_pattern_is_of_order_n(case):
    """Propositions 2.14a and 2.17a, and Corollary E.7. The tensors of local, anisotropic and
    spectral polynomials have BCP: in any connected product in which each index occurs an even
    number of times,

        |sum over all indices of T_1[...] ... T_m[...]| <= C n.
    """
    assert_converges(CLAIMS["bcp-families"], case=case)


@given(generate_cases("bcp-closure"))
@example(TensorSet((Transposed(Matrix(Rotated()), (1, 0)), PeriodicVector())))
def test_bcp_closure_composed_tensors_keep_bcp(case):
    """Lemmas A.1 to A.3 and Corollary A.4. BCP survives bounded scaling, transposition,
    contraction, and adding the identity or Gaussian vectors xi, for which

        |E val(xi)| <= C n,   Var val(xi) <= C n.
    """
    assert_converges(CLAIMS["bcp-closure"], case=case)


@given(generate_cases("lemma-e5"))
@example(AllGluings(8))
def test_lemma_e5_glued_cycles_have_few_coloured_components(case):
    """Lemma E.5. If m alternating cycles are glued into a graph G with even degrees, the numbers c
    of connected components obey

        c(red) + c(blue) <= edges/2 - m + 2 c(G).
    """
    assert_converges(CLAIMS["lemma-e5"], case=case)


@given(generate_cases("haar-networks"))
@example(HaarPattern(((0,),) * 4, Rotated()))
def test_haar_networks_patterns_in_haar_bases_concentrate(case):
    """(E.46) and (E.47). For tensors in shared Haar bases, with val' an independent copy of val,

    |E val| <= C n,   E (val - val')^4 <= C n^2.
    """
    assert_converges(CLAIMS["haar-networks"], case=case)


# Tensor networks


@given(generate_cases("network-moments"))
@example(EnumeratedNetwork(SQUARE, TwoPoint(0.2), 3.0))
def test_network_moments_partition_expansion_gives_exact_moments(case):
    """Definition 4.3 and Appendix C.1. A network's value is a sum over its indices, and each term
    has

        E prod_e W_e = sum over partitions of the edges of prod_B cumulant(W_e : e in B).
    """
    assert_converges(CLAIMS["network-moments"], case=case)


@given(generate_cases("network-expansion"))
@example(NetworkExpansionCase(QUADRATIC, GaussianVector(), 2))
def test_network_expansion_polynomial_amp_unrolls_into_networks(case):
    """Lemmas 4.4 and F.2. A polynomial test function of polynomial AMP is a finite sum of networks:

    phi(z_1, ..., z_T) = sum_m a_m val(G_m) / n.
    """
    assert_converges(CLAIMS["network-expansion"], case=case)


@given(generate_cases("moment-matching"))
@example(MomentMatchingCase(SQUARE, Wigner("skewed")))
def test_moment_matching_mean_value_depends_on_the_law_by_inverse_root_n(case):
    """Lemma 4.5. For any network of BCP tensors, and any two Wigner matrices W and W',

    |E val(W)/n - E val(W')/n| <= C / sqrt(n).
    """
    assert_converges(CLAIMS["moment-matching"], case=case)


@given(generate_cases("fourth-moment"))
@example(Fluctuation(SQUARE, Wigner("uniform")))
def test_fourth_moment_network_value_concentrates_at_a_summable_rate(case):
    """(C.24) and Lemma C.6. For any network of BCP tensors, and any Wigner matrix,

    E (val/n - E val/n)^4 <= C / n^2.
    """
    assert_converges(CLAIMS["fourth-moment"], case=case)


# State evolution under Gaussian matrices


@given(generate_cases("bounded-state-evolution"))
@example(SymmetricAmpCase(QUADRATIC, ONES, Wigner("gaussian"), steps=2))
def test_bounded_state_evolution_covariances_and_coefficients_do_not_grow(case):
    """Lemma B.1. If each f_t is a polynomial given by BCP tensors, then for all n,

    |Sigma_t|_op < C,   |b_ts| < C.
    """
    assert_converges(CLAIMS["bounded-state-evolution"], case=case)


@given(generate_cases("gaussian-stability"))
@example(SymmetricAmpCase(QUADRATIC, ONES, Wigner("gaussian"), steps=2))
def test_gaussian_stability_bcp_polynomials_are_stable(case):
    """Lemma B.2. For BCP polynomials, Gaussian Z and a perturbation with |E|_F = O(1),

    <f_t(Z + E), f_s(Z + E)>/n = E <f_t(Z), f_s(Z)>/n + O(n^(-1/2)).
    """
    assert_converges(CLAIMS["gaussian-stability"], case=case)


@given(generate_cases("lipschitz-stability"))
@example(StabilityCase(Separable(Tanh())))
def test_lipschitz_stability_lipschitz_maps_are_stable(case):
    """(4.4) and (4.5), under (4.7). For Lipschitz f, Gaussian Z and a perturbation with |E|_F =
    O(1),

        <Z_t + E_t, f(Z_s + E_s)>/n = E <Z_t, f(Z_s)>/n + O(n^(-1/2)).
    """
    assert_converges(CLAIMS["lipschitz-stability"], case=case)


@given(generate_cases("gaussian-coupling"))
@example(SymmetricAmpCase(TANH_WITH_MEMORY, ONES, Wigner("gaussian"), steps=2))
def test_gaussian_coupling_iterates_are_close_to_gaussian_vectors(case):
    """Theorem 4.2. Under GOE, there are vectors Z ~ N(0, Sigma_T x I_n) such that, for any eps > 0,

    |z - Z|_F <= n^eps.
    """
    assert_converges(CLAIMS["gaussian-coupling"], case=case)


# Universality


@given(generate_cases("polynomial-universality"))
@example(SymmetricAmpCase(QUADRATIC, ONES, Wigner("laplace"), steps=2))
def test_polynomial_universality_amp_reaches_state_evolution_under_every_law(case):
    """Theorem 2.6. Let z_t = W u_t - sum_s b_ts u_s and u_(t+1) = f_t(z_1, ..., z_t), where each
    f_t is a polynomial given by BCP tensors. For any Wigner matrix W and test function phi,

        phi(z_1, ..., z_T) - E phi(Z_1, ..., Z_T) -> 0.
    """
    assert_converges(CLAIMS["polynomial-universality"], case=case)


@given(generate_cases("perturbed-iteration"))
@example(
    PerturbedAmpCase(SymmetricAmpCase(FirstIterate(QUADRATIC), ONES, Wigner("rademacher"), steps=2))
)
def test_perturbed_iteration_noise_makes_a_singular_covariance_invertible(case):
    """Corollary C.7. Even if Sigma is singular, the iteration with inputs f_t + delta xi_(t+1) has

    lambda_min(Sigma_T) > c,   phi(z_1, ..., z_T) - E[phi(Z_1, ..., Z_T) | xi] -> 0.
    """
    assert_converges(CLAIMS["perturbed-iteration"], case=case)


@given(generate_cases("lipschitz-universality"))
@example(SymmetricAmpCase(TANH_WITH_MEMORY, ONES, Wigner("exponential"), steps=2))
def test_lipschitz_universality_amp_reaches_state_evolution_under_every_law(case):
    """Theorem 2.9. Let each f_t be a Lipschitz local, anisotropic or spectral function, with side
    information. For any Wigner matrix W and test function phi,

        phi(z_1, ..., z_T) - E phi(Z_1, ..., Z_T) -> 0.
    """
    assert_converges(CLAIMS["lipschitz-universality"], case=case)


@given(generate_cases("onsager-equivalence"))
@example(SymmetricAmpCase(TANH_WITH_MEMORY, ONES, Wigner("rademacher"), 2, coefficients="probed"))
def test_onsager_equivalence_consistent_coefficients_give_the_same_limit(case):
    """Corollary 2.10. AMP may use any coefficients b', such as sample or Monte Carlo divergences:

    b'_ts - b_ts -> 0   implies   phi(z'_1, ..., z'_T) - E phi(Z_1, ..., Z_T) -> 0.
    """
    assert_converges(CLAIMS["onsager-equivalence"], case=case)


@given(generate_cases("asymmetric-universality"))
@example(AsymmetricAmpCase(TANH_WITH_MEMORY, TANH_WITH_MEMORY, ONES, Rectangular("rademacher")))
def test_asymmetric_universality_both_sides_reach_state_evolution(case):
    """Theorem 3.3. Let z_t = W u_t - sum_s b_ts v_s and y_t = W' v_t - sum_s a_ts u_s. For any
    rectangular W with independent entries,

        phi(z_1, ..., z_T) - E phi(Z_1, ..., Z_T) -> 0,   and likewise for y.
    """
    assert_converges(CLAIMS["asymmetric-universality"], case=case)


@given(generate_cases("non-universality"))
@example(NonUniversalCase("sparse", Tanh()))
def test_non_universality_without_bcp_the_limit_depends_on_the_law(case):
    """Example 1.1. If an orthogonal matrix gathers the denoiser's mean c on one coordinate, the
    fourth cumulant of an entry survives:

        kappa_4(W theta_2) -> c^4 kappa_4(sqrt(n) W[1, 1]).
    """
    assert_converges(CLAIMS["non-universality"], case=case)


# Approximation by polynomials


@given(generate_cases("separable-approximability"))
@example(SeparableApproximation(Relu()))
def test_separable_approximability_one_polynomial_serves_all_bounded_variances(case):
    """Example 2.8. For an L-Lipschitz f there is a polynomial p of degree D such that, for every
    centred Gaussian Z with variance at most C,

        E (f(Z) - p(Z))^2 <= L^2 C / (D + 1).
    """
    assert_converges(CLAIMS["separable-approximability"], case=case)


@given(generate_cases("bcp-approximability"))
@example(Approximation(Separable(Relu()), Wigner("rademacher")))
def test_bcp_approximability_polynomial_amp_tracks_lipschitz_amp(case):
    """Definition 2.7 and Lemma D.1. As the degree of the approximant p grows, with z' its iterates,

    E |f(Z) - p(Z)|^2 / n -> 0,   |z_t - z'_t| / sqrt(n) -> 0.
    """
    assert_converges(CLAIMS["bcp-approximability"], case=case)


@given(generate_cases("quantile-approximation"))
@example(QuantileCase((1.0, 0.0)))
def test_quantile_approximation_lipschitz_map_takes_quantiles_to_singular_values(case):
    """Lemma E.8. For M sorted, bounded values d_j and the quantiles s_j of a law with a density,
    there is a g whose Lipschitz constant does not depend on M, with

        sum_j (g(s_j) - d_j)^2 / M <= eps.
    """
    assert_converges(CLAIMS["quantile-approximation"], case=case)


@given(generate_cases("weighted-approximation"))
@example(WeightedApproximation(Relu()))
def test_weighted_approximation_polynomials_are_dense_under_a_light_weight(case):
    """Lemma F.6. For a Lipschitz f and a >= 3/2,

    inf over polynomials Q of sup_x exp(-|x|^a) |f(x) - Q(x)| = 0.
    """
    assert_converges(CLAIMS["weighted-approximation"], case=case)


# Applications


@given(generate_cases("image-smoothing"))
@example(Sensing("rademacher"))
def test_image_smoothing_error_follows_state_evolution(case):
    """Example 3.4 and Figure 1. Sensing a photograph with a local average as the denoiser eta,

    |theta_(t+1) - theta|^2/n - E |eta(theta + Y_t) - theta|^2/n -> 0.
    """
    assert_converges(CLAIMS["image-smoothing"], case=case)


@given(generate_cases("matrix-sensing"))
@example(Sensing("rademacher"))
def test_matrix_sensing_error_follows_state_evolution(case):
    """Example 3.5 and Figure 2. Sensing a low-rank matrix with singular-value thresholding as eta,

    |theta_(t+1) - theta|^2/n - E |eta(theta + Y_t) - theta|^2/n -> 0.
    """
    assert_converges(CLAIMS["matrix-sensing"], case=case)


@given(generate_cases("correlated-design"))
@example(Design("rademacher", Rotated((1.3, 0.6))))
def test_correlated_design_error_follows_state_evolution(case):
    """Example 3.6. With the design W K and a whitening step,

    |theta_(t+1) - theta|^2/n - E |eta(theta + K^-1 Y_t) - theta|^2/n -> 0.
    """
    assert_converges(CLAIMS["correlated-design"], case=case)
