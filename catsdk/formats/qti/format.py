"""The QTI formats. Each reads every version, and writes its own."""

import zipfile
from pathlib import Path

from catsdk.bank import Bank
from catsdk.formats.qti.usage import QtiOptions
from catsdk.plugin.format import BankFile, BankFormat


class Qti21(BankFormat):
    Options = QtiOptions
    version = "v2p1"

    def read(self, file: BankFile, options: QtiOptions) -> Bank:
        from catsdk.formats.qti.reading import PackageReader

        return PackageReader(file, options).bank()

    def write(self, bank: Bank, path: Path) -> list[str]:
        from catsdk.formats.qti.writing import PackageWriter

        with zipfile.ZipFile(path, "w") as archive:
            return PackageWriter(bank, archive, self.version).write()


class Qti22(Qti21):
    version = "v2p2"


class Qti30(Qti21):
    version = "v3p0"
    suffixes = (".zip",)

    def recognises(self, file: BankFile) -> bool:
        return file.path.suffix.lower() == ".xml" or (file.path / "imsmanifest.xml").is_file()
