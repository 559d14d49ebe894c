from ._maps import exploration_figure as exploration_figure
from ._maps import map_figure as map_figure
from ._notebook import plot_results as plot_results
from ._report import save_figure as save_figure
from ._report import save_report as save_report
from ._server import serve as serve
from ._shap import shap_figure as shap_figure
from ._shap import shap_summary_figure as shap_summary_figure
