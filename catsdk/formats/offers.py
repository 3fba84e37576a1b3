"""The file formats of the core."""

from catsdk.plugin import Offers, hookimpl

_FORMATS = {
    "csv": "canonical:Csv",
    "xlsx": "canonical:Xlsx",
    "parquet": "canonical:Parquet",
    "json": "document:Json",
}


@hookimpl
def catsdk_formats() -> Offers:
    return {name: f"catsdk.formats.{address}" for name, address in _FORMATS.items()}
