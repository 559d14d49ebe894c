from ._learn import learn as learn
from ._learn import predict as predict
from ._learn import targets as targets
from ._lee import LeeMixtures as LeeMixtures
from ._mixtures import RealisticMixtures as RealisticMixtures
from ._settings import Recipe as Recipe
from ._train import train_phases as train_phases
