"""Every tuned number of the solver, grouped by mechanism.

None of them can make a bound false, because the certificate reads none. They decide only how soon
the gap closes. The coefficients that predict time and memory stay in their formulas, in `budget`.

A value was tuned on the suites of `python -m benchmarks.grid`, unless its comment derives it. The
special rules were also taken out, alone or a few at a time, and one stayed only if it gained a
tenth somewhere or prevented a failure. "Without it: 1.3" means that a solve then took 1.3 times as
long, in the regime where that rule mattered most.
"""

from dataclasses import dataclass

# ---- Routes


@dataclass(frozen=True)
class Routes:
    """The thresholds between a solve's routes. Tests vary them, to reach each route at small t.

    A row is a constraint of the lifted SDP. Any other size is a number of points.
    """

    # Up to this many rows, the interior point runs at once. With t points, l labels and m classes,
    # there are about 9.5 t + (m - 1) l: so this is 80 points, if half have one of two labels.
    few_rows: int = 800
    # Up to this many, it carries every row, as choosing would take longer. Without it: 1.1.
    all_rows: int = 120
    # From this many, its Schur matrix starts in single precision. Without it: 1.3.
    single_rows: int = 350

    # From this size, ADMM is in single precision while the gap is wide. Without it: 1.3.
    single_from: int = 100
    # Past this size, ADMM's multipliers are sparse, and the proofs of its bounds are deferred.
    # Below it, SciPy's overheads cost more than the zeros.
    sparse_from: int = 250
    # Past this size, a bound's shift is guessed and confirmed, and no eigenvalue is computed.
    # Guessing on fewer points can leave the gap of a softmax open.
    eigenvalue_up_to: int = 1500
    # From this size, a third of the points give the start. Without it: 1.3.
    sampled_from: int = 2500
    # The most rounds of ADMM in the default method, and in method="admm".
    rounds: int = 1000
    admm_rounds: int = 2000

    # From this size, a rough lower bound is sought on the heaviest points alone. Without it: 3.9.
    many_from: int = 300
    # From this size any lower bound is, since the interior point would not fit in memory.
    all_from: int = 3600
    # A direction is large if its squared size is this many times that of all smaller ones.
    large_direction: float = 12.0

    # A point is active if its mass is above this share of the mean.
    active_mass: float = 0.004
    # An active set with more than this share of the points takes the rest too. Without it: 2.
    largest_active_set: float = 0.7

    # Fewer points than this are solved sooner than their duplicates are merged.
    merged_from: int = 17
    # Duplicates are merged if that leaves at most this share of the points.
    worth_merging: float = 0.9
    # Points are equal within this squared distance, times alpha. Rounding in a kernel explains it.
    same: float = 1e-13


ROUTES = Routes()

ROUGH_TOL = 3e-3  # from this tol up, ADMM seldom needs the interior point
ROUGH_ROWS = 0.25  # for such a tol, `Routes.few_rows` is multiplied by this
SHOWN_EVERY_MERGED = 10.0  # the gap of merged points falls this many times between two proofs

# ---- When a method has stalled: the iterations in which the gap must fall to this share of itself

STALL = 0.9
ADMM_PATIENCE = 200  # for method="admm", which has nothing to switch to
PATIENCE = 40  # for ADMM in the default method
LONG_PATIENCE = 100  # the same, if the interior point does not fit in memory
SHORT_PATIENCE = 15  # the same after the interior point has stalled, as rounding is then to blame
INTERIOR_PATIENCE = 8
STILL_GROWING = 1.05  # a working set this much larger than any before is still finding its rows
INTERIOR_STEPS = 150  # at most. A cold start needs about 15
SETTLED_GAP = 1e-6  # ADMM would not narrow a smaller gap, so it is not resumed

# ---- The switch from ADMM to the interior point

ADMM_RATE = 0.4  # ADMM's rounds grow about as this power of 1/gap
# ADMM first gets the interior point's cost over this divisor, in rounds within these limits, as
# that buys a good start. With a fixed 8 rounds: 4, on 25 classes.
FIRST_DIVISOR = 3
FIRST_ROUNDS = (6, 24)
SHRINKING = 7.0  # it goes on while two rounds save this many, by a smaller set. Without it: 2
USUAL_SUPPORT = 5  # entries in a row of Omega, on most problems
TIED_SUPPORT = 55  # past this many, the interior point starts cold. Without it: 1.3

# ---- Algorithm 2

MAX_RANK = 96  # columns of H. It bounds the memory, and few optima need more
NEW_COLUMNS = 4  # that one pass may add, since several eigenvectors cost little more than one
# A column is spare if its squared singular value is below this share of the largest. None is added
# while H has two such. Without it: 1.4.
SPARE_COLUMN = 1e-5
TRUNCATION = 1e-9  # below this share, a column is dropped
# Below this gap, those two shares and the size of new columns fall with the gap. Without it: 1.3.
COARSE_GAP = 0.1
COLUMN_SIZE = 0.01  # the root mean square of a new column's entries in H
ENTRY_SIZE = 0.02  # the largest of them. Without it: 2.2, on 4,000 points
LARGEST_RESPONSE = 10  # per unit of that column. Without it, ADMM stalls under a small alpha
SEARCH_STEPS = 20  # of L-BFGS, in one local search
FINE_GAP = 1e-3  # below it, it takes that many more. Without it, N lags behind M at the end
MANY_ROUNDS = 60  # after these, that many more again. Without it, a large gamma stalls ADMM
RENEW_EVERY = 10  # steps, between two choices of the pattern. Without it: 1.4

# ---- The split N = M

# rho over sigma. A held M also drags on the pairs that are not at zero, so it needs a smaller rho.
JOINT_RHO = 0.3
ALTERNATING_RHO = 0.03
NEAR_ZERO = 0.1  # entries of N/k below this are in the pattern of N >= 0
SPARE_PAIRS = 4  # entries that a row of that pattern has beyond its negative ones

# ---- The smoothing of each max

# The first sigma is 10 alpha, for data of unit scale, within these limits. Without it: 1.25.
FIRST_SIGMA_RATE = 10
FIRST_SIGMA = (1.0, 8.0)
TINY_ALPHA_RATE = 1e7  # below one over this, it falls as the root of alpha
LEAST_SIGMA = 0.01  # of the first
LARGEST_SIGMA = 1e6
# A row has the whole of sigma once it moves this much mass. Without it: 1.4, with few labels.
FULL_MOVE = 1 / 30
LEAST_ROW_SIGMA = 1e-4  # of sigma
# The factors by which `smoothing_rule` changes sigma, and the ratios at which it does.
SMALL_CHANGE = 1.3
MIDDLE_CHANGE = 1.5
LARGE_CHANGE = 2.0
FAR_BEHIND = 4  # the gap's upper part over its lower, for the large rise. Without it: 1.3
FAR_AHEAD = 0.3  # the same ratio, below which sigma falls
FALLING = 0.6  # it does not fall while the lower part shrinks to this share in a round
# Multipliers whose Lagrangian is below this share of the upper bound get no bound. Without it: 1.2.
WORTH_BOUNDING = 0.4
RESCALINGS = (1e-5, 1.0, 31)  # the least and the largest e tried in (1 + e)W, and how many

# ---- The sparsity pattern of the margins

SPARE_MARGINS = 6  # a point's entries, beyond those that it needs
POOL = 32  # those among which a renewal chooses, on many points. Without it: 1.3
LONGEST_ROW = 256  # entries in all, which bounds the memory
MOST_NEW = 32  # entries that one choice adds to a row
# These choose between ways to compute the same thing. They change only the time.
COLUMN_GROUPS = 128  # whose maxima stand for a row when its threshold is chosen
PRODUCTS_PER_GATHER = 24  # entries that BLAS multiplies in the time that one is gathered
DENSE_PRODUCT_ENTRIES = 500_000  # the largest product that is formed whole
GATHER_ENTRIES = 1 << 17  # gathered at a time, so that they stay in the cache
DENSE_FILL = 8  # a matrix is multiplied densely if one entry in this many is in the pattern
FEW_ENTRIES = 6000  # up to this many, dropping zeros costs more than multiplying by them
THREADED_ENTRIES = 100_000  # of a factor, past which its two products take a thread each

# ---- Single precision, which has seven digits

SINGLE_GAP = 3e-3  # it is used down to this gap
SINGLE_RANGE = 1e3  # and only if the data and the weights are within this factor of 1

# ---- The preconditioner

LEADING_COLUMNS = 32  # of R, along which H may follow the responses
SCATTER_SHARE = 0.05  # of the margins' curvature in H, which such a move still meets
LEAST_CURVATURE = 1e-6  # keeps the block of a point with no loss invertible

# ---- ADMM's start

START_COLUMNS = 8
START_NOISE = 0.02  # breaks the symmetry of N = 11'
START_SPREAD = 0.3  # the length of the part of a code that follows the data
SAMPLE_EVERY = 3  # one point in this many is in the sample that starts a large problem
SAMPLE_ROUNDS = 4
# Drop tolerances for a warm start, which may come from an interior point and so be dense.
WARM_TRUNCATION = 1e-7
WARM_OMEGA = 1e-4
WARM_P = 1e-8

# ---- The lower bound from ADMM's multipliers

# The old multipliers' share in the running average lies in this range. With a fixed share: 1.5.
MEMORY = (0.3, 0.75)
MEMORY_STEPS = (-0.2, 0.3)  # its change if the average lags behind the iterates, and if not
LAG = 0.82  # it lags if the shortfall of its bound falls below this share of the last
WARM_UP = 3  # after n bounds, the share is at most n/(n + this). Without it: 1.4
WORTH_AVERAGING = 0.1  # multipliers that prove less of their prediction go. Without it: 2
LEAST_SCALING = 1e-3  # of the multipliers, however noisy they are
ASCENT_COLUMN = 0.3  # times the root of the gap: the ascent's new entries. Without them: 3
FIRST_ASCENT_STEPS = 20.0
ASCENT_STEPS = (15, 120)
ASCENT_GROWTH = (1.6, 0.9)  # of those steps after an ascent that fell short, and after any other
SHORT_ASCENT = 0.3  # one fell short if the shift that it leaves costs this share of the gap
ASCENT_MEMORY = 4  # pairs of L-BFGS
DIAGONAL_FLOOR = 0.005  # of the mean, added to each entry of the ascent's preconditioner
KRYLOV_STEPS = 6  # for new columns. They only start a local search, so they can be rough
# On many points a bound is first estimated, with a guessed shift of y, and verified later.
SHIFT_SHARE = (0.04, 0.5)  # the least and the most of the gap that a guess gives away
SAFETY = 1.5  # the factor on an estimated shift or time, and on the share after a failure
RECOVERY = 1.3  # the share is divided by this after a success
PROOF_SHARE = 0.2  # of the work, for proofs that do not end the solve
WITHIN_TOL = 0.99  # an estimate within this share of tol would end it
LAST_TRIES = 3  # at a proof, when the solve ends
LOBPCG_BLOCK = 4  # random vectors that seek the shift after a failure
LOBPCG_STEPS = 10
PROOF_ROOM = 0.005  # of the gap allowed, given up so that a sparse proof has room

# ---- The point that is returned

FINAL_TRUNCATIONS = (1e-6, 1e-7, 1e-8, 1e-10, 1e-13)  # shares of N's largest eigenvalue to try
TRUNCATE_UP_TO = 2000  # points. A larger solve nearly always ends in ADMM, which is thin

# ---- The active set, and primal completion

LARGEST_SHRINK = 16  # beside the margins of a row that is shrunk more, completion's are rounding
COMPLETED_FROM = 0.8  # of tol: the reduced problem's gap at which the other points get codes
UNCOMPLETED = 3.0  # times the reduced bracket's width: a larger loss outside means missing points
MISSING_LOSS = 0.02  # of the largest such loss: a point with more is one of them
COMPLETION_COLUMNS = 64  # at most
COMPLETION_TRUNCATION = 3e-3  # no column is smaller than this, as a root mean square
COMPLETION_PASSES = 14
COMPLETION_STEPS = 15  # of L-BFGS in a pass
COMPLETION_SPARE = 12  # entries that a row of its pattern has beyond the violated ones
STRICTNESS = 0.01  # by which its constraints are first tightened
STRICTNESS_FALL = 4  # that is divided by this after a pass that gains little. Without it: 2.9
STRICTNESS_RANGE = 100  # until it has fallen so many times
PAIR_STRICTNESS = 10  # times smaller, for N >= 0
CLOSE_CODES = 0.01  # a margin is weighted by 1/(1 - N_ij + this), as near codes change it slowly
LEAST_SPARE_LENGTH = 1e-4  # squared, so that a code can move along its new column
COMPLETION_RIDGE = 1e-3  # in its preconditioner, without which it takes up to 1.4 times as long

# ---- Many points (tuned on the suites "large" and "real")

# The objective over the Lagrangian, below which the pattern has caught up with the iterate.
FORMED = 1.5
EARLY_FADE = 0.3  # of the masses in each round until then, as they are mostly noise
USED_FADE = 4  # they are divided by this once they have chosen a reduced problem
SHARPEST = 5.0  # sigma grows up to this, over the root of the gap that is aimed at
# The run has frozen if objective - Lagrangian < this * (Lagrangian - the reduced problem's). Then
# sigma is halved. Without this and SILENT_ROUNDS: 6, at a tol of 0.02.
FROZEN = 0.5
SILENT_ROUNDS = 24  # before any switch, as this route seeks its lower bound late
WIDEST_STAGE = 0.01  # a smaller tol is reached in stages, so that the bounds move meanwhile
STAGE_FALL = 3  # each stage divides the gap by this
LEFT_OUT = 0.25  # times the root of the gap: the share of the mass outside the reduced problem
REDUCED_GAP = 0.4  # the share of the gap that the reduced problem may leave open
REDUCED_ROUNDS = 15
REDUCED_ADVANCES = 2  # iterations for each of its bounds
REDUCED_ASCENT_STEPS = 40
REDUCED_PATIENCE = 5  # rounds, after which a reduced problem that proves too little is enlarged
WORTH_ENLARGING = 1.1  # times as many points
GOAL = 0.98  # of the gap that is aimed at, so that rounding does not miss it
LATE = 3  # in the last third of a time limit, both bounds are proved in every round
# Past this size, small violations add up to more, so sigma grows later and further. Without it:
# 1.7, on 52,000 points.
VERY_MANY = 16_000
LONG_SEARCH_FROM = 3  # times that size, from which a local search takes twice the steps
SETTLED_FALL = 0.12  # of the gap: sigma waits while the Lagrangian falls by more in a round

# ---- Large directions (tuned on the suite "units")

MOST_LARGE = 4  # more large directions than this act as a small alpha, which ADMM copes with
LARGE_POINTS = 360  # past this size, `Routes.large_direction` grows with t
SMALL_DIRECTION = 10  # times alpha: no direction counts as smaller than this
# ADMM sees no direction larger than this, over tol and times the root of alpha. A larger one
# lowers the optimum by only a fraction of tol. Without it, the gap stays open.
DIRECTION_CAP = 10.0
LARGE_FORMED = 1.3  # as FORMED
LARGE_FADE = 0.6  # of the masses in each round, which averages out their noise
LARGE_LEFT_OUT = 2.2  # times tol: the share of the mass outside the first reduced problem
LARGE_REDUCED_GAP = 0.25  # times tol
LARGE_PATIENCE = 10  # rounds between two reduced problems
LARGE_CHANGE_OF_SIGMA = 1.15  # a faster rise freezes the point too high. Without it: 1.1

# ---- The interior point: its start

FIRST_AFFINITY = 0.7  # a cold start's N off its diagonal. Most optima have codes near each other
LARGEST_SPREAD = 1e4  # times a. A weight that starts smaller leaves its dual constraint behind
LARGEST_FIRST_RESPONSE = 1e3  # and one that starts larger leaves the Schur matrix no digits
USELESS_GAP = 0.9  # an iterate of ADMM with a wider gap is ignored. Without it: 1.7, if unscaled
LEAST_WARM_GAP = 0.04  # a warm start is this far inside, as nearer its first steps are cut short
MATRIX_RATE = 3.0  # of S to G, where a warm start weighs one against the other

# ---- The interior point: its steps. Here mu is the barrier parameter, and not ADMM's

MATRIX_WEIGHT = 2.0  # the path has lam^2 = 2 mu beside x z = mu, which keeps G further inside
CENTRING = 0.1  # the largest share of mu that a step aims at
MEHROTRA_POWER = 3  # of the predictor's fall, which gives that share after a full predictor
# The fraction to the boundary, for a short step and for a full one.
TO_BOUNDARY = (0.8, 0.98)
FURTHEST = 1.25  # a direction's reach is computed up to this, as no step is longer than 1
USEFUL_REACH = 1.1  # a little beyond 1 still helps, since only a fraction of the way is taken
FURTHER = 0.3  # centring looks this much further along a direction than it can go
BAND = (0.3, 5.0)  # the products that centring leaves alone, as multiples of its aim
SECOND_CENTRING_FROM = 300  # rows, from which it saves more steps than it costs. Without it: 1.15
DEEPEST = 0.3  # of tol. A step that aims lower only brings in rounding, and can stall
DEEPER = 0.7  # the factor on that after a step that came near tol. Without it, an offset stalls
# A step shorter than JAMMED, at a gap below JAMMED_GAP, goes back to a point with RETREAT times
# its complementarity. Without it, a few problems with a small alpha stall.
JAMMED = 0.1
JAMMED_GAP = 1e-2
RETREAT = 30.0
RETREATS = 3  # at most

# ---- The interior point: its working set. A family is one point's margins, classes or pairs.

NEAREST_ROWS = 3  # of a family, in a cold start
HEAVIEST_ROWS = 8  # in a warm start, of those with a multiplier
TIGHTEST_ROWS = 1  # and of the others. Without it: 1.2
LIGHT = 0.01  # of a family's largest multiplier: a smaller one counts as none. Without it: 1.3
LOOSE_PAIR = 0.01  # an entry of N, above which a pair with no multiplier is not in the start
NEW_ROWS = 3  # that may join a family in a step. With two, a wide kernel never converges
LEAST_SLACK = 0.25  # of a row that joins, as a share of the root of mu times its variance
REDUNDANT = 0.5  # a row is redundant if its variance is below this share of its x/z
MOST_DROPPED = 0.25  # of the rows in a step, as they may stand in for each other. Without it: 2
JOINS = 3  # a row that has joined so often stays, so that the set cannot cycle

# ---- The interior point: its linear algebra

REFINED_BELOW = 1e-7  # mu, from which trial directions are refined. Without it, an offset stalls
CAREFUL_BELOW = 1e-10  # mu, from which the Schur matrix avoids cancellation. Without it: 1.5
REFINED_TO = (0.1, 1e-3)  # the error allowed in a row: these shares of mu and of the residual
REFINEMENTS = 25  # at most. Until the last few steps, none is needed
MANY_REFINEMENTS = 5  # show that the factor is too rough
QR_ENTRIES = 1_500_000  # the largest constraint matrix that is then factored. Without it: 1.3
# Shares of the diagonal that are added to it, until the factorisation succeeds.
RIDGES = (0.0, 4e-15, 1e-13, 1e-11, 1e-9, 1e-6)
SINGLE_RIDGES = (3e-7,)  # if that fails, it is time for double precision
SINGLE_SPECTRA_FROM = 48  # G's order, for spectra that only steer a step. Without it: 1.1
DENSE_OPERATOR_ENTRIES = 40_000  # past this, rows are selected sparsely. Without it: 1.3
THREADED_ROWS = 1100  # from this many, threads repay their start
BLOCK_ENTRIES = 20_000  # of the Schur matrix, formed at a time so that they stay in the cache
LEAST_BLOCK_ROWS = 16

# ---- The interior point: when a step is certified

NEAR_TOL = 1.1  # times tol. With more complementarity left, a certificate seldom reaches tol
ROUNDING_GAP = 1e-7  # below it, rounding may end the method at any step
# Before that, a certificate only keeps the history up to date.
FIRST_SHOWN = 0.03  # the gap that gets the first
SHOWN_EVERY = 1000.0  # times by which it falls between two
NEVER_SHOWN_UP_TO = 120  # rows. Such a solve takes a few milliseconds
ALWAYS_SHOWN_FROM = 3500  # rows. Until a step is certified, its Schur matrix has to be kept
