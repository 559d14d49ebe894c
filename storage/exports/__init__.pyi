from ._settings import ExportSettings as ExportSettings
