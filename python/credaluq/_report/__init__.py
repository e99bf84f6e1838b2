"""The HTML report: keep the scores, weigh the evidence, write the page. It needs NumPy alone."""

from credaluq._report.document import Report
from credaluq._report.from_sets import report

__all__ = ["Report", "report"]
