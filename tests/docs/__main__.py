"""Write the pages of the docs that come from the code."""

from tests.docs import compatibility, reference
from tests.support import ROOT

for name, page in (reference.PAGES | {"compatibility.md": compatibility.page}).items():
    (ROOT / "docs" / name).write_text(page(), encoding="utf-8")
