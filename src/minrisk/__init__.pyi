from . import densities as densities
from . import theory as theory
from .classifiers.bayes import BayesClassifier as BayesClassifier
from .classifiers.gaussian import LinearDiscriminant as LinearDiscriminant
from .classifiers.gaussian import MinimumDistance as MinimumDistance
from .classifiers.gaussian import NaiveBayes as NaiveBayes
from .classifiers.gaussian import QuadraticDiscriminant as QuadraticDiscriminant
from .classifiers.neighbors import KNearestNeighbors as KNearestNeighbors
from .classifiers.parzen import ParzenClassifier as ParzenClassifier
from .classifiers.prototypes import condense as condense
from .classifiers.prototypes import edit as edit
from .core.errors import InputError as InputError
from .core.moments import Moments as Moments
from .decision.decision import Decision as Decision
from .decision.policy import Policy as Policy
from .evaluation.assessment import Assessment as Assessment
from .evaluation.held_out import held_out as held_out
from .evaluation.minimum_risk import MinimumRisk as MinimumRisk
from .evaluation.scores import HeldOut as HeldOut
from .files.losses import read_loss as read_loss
from .files.tables import read as read
from .workflow.rule import Rule as Rule
from .workflow.storage import load as load
from .workflow.storage import save as save
from .workflow.study import Study as Study
from .workflow.study import study as study

__version__: str
