"""The pages that people open: the test player and the console."""

from catsdk.service.pages import files, report

ROUTERS = [files.router, report.router]
