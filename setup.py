"""What pyproject.toml cannot say: find the packages, and add one that lives outside `catsdk/`."""

from setuptools import find_namespace_packages, setup

setup(
    packages=[*find_namespace_packages(include=["catsdk", "catsdk.*"]), "catsdk.itembanks"],
    package_dir={"catsdk.itembanks": "itembanks"},
)
