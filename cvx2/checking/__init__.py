"""Tools that judge any solver's answer, explain why it is wrong, and check the solver's parts."""

from cvx2.checking.diagnosis import Explanation, diagnose
from cvx2.checking.exact import Proof, prove
from cvx2.checking.judging import check
from cvx2.checking.parts import (
    Finding,
    check_boosting_direction,
    check_m_step,
    check_minimisers,
    check_subgradient,
)
from cvx2.checking.trace import Trace, Trend
from cvx2.checking.verdict import Outcome, Verdict
from cvx2.two_layer.evaluation import objective, subgradient
