"""Reports as web pages. Each page is one file that needs no other."""

from orchestrator.reports.html.pages import IndexEntry, bisect_page, index_page, run_page

__all__ = ["IndexEntry", "bisect_page", "index_page", "run_page"]
