"""Photographs the demo's live page as docs/page.png. In the checkout, run `.venv/bin/python -m scripts.screenshot`."""

import subprocess
import sys
from pathlib import Path

from tests.support.browser import chromium, visit

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "page.png"


def main():
    command = [sys.executable, "-m", "streamdet", "demo", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line.split()[-1] for line in demo.stderr if "see them on the page" in line)
            with chromium() as browser, visit(browser, url, {"width": 1360, "height": 1140}) as page:
                page.get_by_role("button", name="flows/s").click()
                page.locator(".row", has_text="SYN flood").first.dispatch_event("click")
                page.locator("#incident h3", has_text="SYN flood").wait_for()
                page.screenshot(path=PICTURE)
        finally:
            demo.terminate()
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
