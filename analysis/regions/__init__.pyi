from ._spread import Points as Points
from ._spread import Spread as Spread
