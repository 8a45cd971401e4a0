"""The sizes past which input is refused, each with its reason."""

from cvx2.core.errors import SizeError


def require(count: float, what: str, limit: float, advice: str) -> None:
    """Refuse `count` of something, if that is past the limit."""
    if count > limit:
        raise SizeError(f"{count:.0f} {what} are past the limit of {limit:.0f}; {advice}")


def require_columns(count: int) -> None:
    """Refuse an X of this many columns, if they are too many."""
    require(count, "columns of X", COLUMNS, "drop those that no row uses")


# Numbers.
LARGEST_ENTRY = 1e100  # squares, and sums of squares, must not overflow
WEIGHT_RANGE = (1e-30, 1e30)  # those sums, divided by a penalty, must not overflow either

# Problems.
ARRAY_ENTRIES = 500_000_000  # entries of any array that is given: its copy in doubles is 4 GB
COLUMNS = 50_000_000  # columns of X, even if it is sparse, since the weights are dense
SOLVE_BYTES = 4e9  # the default `max_memory`
CLASSES = 10_000  # a larger class number is more likely an identifier
KERNEL_POINTS = 10_000  # an eigendecomposition holds about five such matrices: 4 GB
DENSE_ENTRIES = 50_000_000  # entries of any one dense matrix of a sibling's data: 400 MB
OUTPUTS = 5000  # distinct outputs in least squares, whose output kernel is dense
ATOMS = 3000  # atoms of a multi-label problem, whose output kernel is factored
EDGES = 7000  # edges of a manifold: Newton's method holds a few matrices of this order, 400 MB each


# The search for the optimum of (2).
CUT_POINTS = 2000  # the label cut is a dense t x t cost
EXACT_POINTS = 500
EXACT_CODES = 256  # possible codes for one point
# entries of a tree's multipliers, of which three copies are held at the end
EXACT_ENTRIES = 100_000_000

# Checking and drawing.
CHECKED_POINTS = 3000  # an evaluation of F holds some twenty t x t arrays
PROVED_POINTS = 200  # exact elimination takes t^3 products of long integers
PROVED_ENTRIES = 500_000  # entries of the data, and of the factors, which are held as fractions
LADDER_POINTS = CHECKED_POINTS  # a larger instance could not be checked
PLOTTED_POINTS = 5000  # points of a latent kernel, which is drawn whole

# Estimators' defaults.
LABELLED_ROWS = 3000  # past it, an SVM is far quicker and about as accurate
# the size of the sample: without a prior, more rows cost time and do not help accuracy
UNLABELLED_ROWS = 1000
GRAPH_ROWS = 2000  # the same sample with kernel="auto", whose graph is inverted as a dense matrix

# Files.
ARCHIVE_BYTES = 8e9  # the size of an .npz, unpacked
FILE_BYTES = 1e9  # the size of any other file, which is read whole
JSON_ENTRIES = 20_000_000  # entries of a matrix, as JSON has no sparse form
SDPA_LINES = 20_000_000  # about 0.7 GB
TABLE_CELLS = 2e8  # 16 bytes each as text, and 8 more as numbers
