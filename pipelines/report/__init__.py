"""Generates `report.html`, a single file that works offline."""

from tieframe.pipelines.report.page import report

__all__ = ["report"]
