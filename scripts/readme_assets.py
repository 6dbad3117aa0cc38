"""Regenerate the README's terminal result and docs/images/report.png, both from `edf-audit demo`.

The picture needs chromium on the PATH.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MARKED = re.compile(r"(?<=<!-- demo -->).*?(?=<!-- /demo -->)", re.DOTALL)
WINDOW = "1000,1080"


def screenshot(browser: str, page: Path, picture: Path) -> None:
    picture.parent.mkdir(exist_ok=True)
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--force-device-scale-factor=1.5"]
    flags += [
        f"--window-size={WINDOW}",
        f"--user-data-dir={page.parent / 'profile'}",
        f"--screenshot={picture}",
    ]
    subprocess.run([browser, *flags, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    readme = ROOT / "README.md"
    text, browser = readme.read_text(encoding="utf-8"), shutil.which("chromium")
    if browser is None:
        sys.exit("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        command = [sys.executable, "-X", "utf8", "-m", "edf_audit", "demo", "--report", str(page)]
        output = subprocess.check_output(command, encoding="utf-8")
        screenshot(browser, page, ROOT / "docs" / "images" / "report.png")
    if not MARKED.search(text):
        sys.exit("README.md has no <!-- demo --> and <!-- /demo --> markers")
    readme.write_text(MARKED.sub(lambda _: f"\n```text\n{output}```\n", text), encoding="utf-8")


if __name__ == "__main__":
    main()
