import cvx2

from . import baselines as baselines
from . import oracle as oracle
from .clustering.estimator import ConvexClustering as ConvexClustering
from .clustering.problem import ClusteringProblem as ClusteringProblem
from .least_squares.estimator import OutputKernelRidge as OutputKernelRidge
from .least_squares.problem import LeastSquaresProblem as LeastSquaresProblem
from .manifold.estimator import PartitionEmbedding as PartitionEmbedding
from .manifold.problem import ManifoldProblem as ManifoldProblem
from .multilabel.estimator import OutputKernelClassifier as OutputKernelClassifier
from .multilabel.problem import MultilabelProblem as MultilabelProblem
from .multiple_kernels.estimator import MultipleKernelClassifier as MultipleKernelClassifier
from .multiple_kernels.estimator import MultipleKernelRegressor as MultipleKernelRegressor
from .multiple_kernels.problem import MultipleKernelProblem as MultipleKernelProblem
from .robust.estimator import RobustRegressor as RobustRegressor
from .robust.problem import RobustProblem as RobustProblem
from .softmax_network.estimator import SoftmaxNetworkClassifier as SoftmaxNetworkClassifier
from .softmax_network.problem import SoftmaxNetworkProblem as SoftmaxNetworkProblem
from .supervised.estimator import InputKernelSVC as InputKernelSVC
from .supervised.estimator import KernelLogisticRegression as KernelLogisticRegression
from .supervised.estimator import MulticlassSVC as MulticlassSVC
from .supervised.problem import LogisticProblem as LogisticProblem
from .supervised.problem import MulticlassProblem as MulticlassProblem
from .supervised.problem import SVMProblem as SVMProblem

Solution = cvx2.Solution
solve = cvx2.solve
