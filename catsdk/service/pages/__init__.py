"""The pages that people open: the test player and the console."""

from fastapi import APIRouter

ROUTERS: list[APIRouter] = []
