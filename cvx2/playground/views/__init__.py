"""The playground's three views of the same points."""

from cvx2.playground.views.base import View
from cvx2.playground.views.codes import Codes
from cvx2.playground.views.models import Models
from cvx2.playground.views.steps import Steps

VIEWS = (Models, Steps, Codes)
