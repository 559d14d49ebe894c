from ._recipe import Recipe as Recipe
from ._recipe import paper_recipe as paper_recipe
from ._simulate import simulate_features as simulate_features
from ._train import explain_catalogue as explain_catalogue
from ._train import train_clusters as train_clusters
