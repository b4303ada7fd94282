"""Bring history in from files, and write it out again."""

from corecall.transfer.exporting import export_user
from corecall.transfer.importing import ImportReport, import_file

__all__ = ["ImportReport", "export_user", "import_file"]
