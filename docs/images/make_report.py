"""Makes report.png from the README's page: `python docs/images/make_report.py chiller.html`.

It needs Chromium. Further arguments go to that.
"""

import subprocess
import sys
from pathlib import Path

from PIL import Image

page, picture = Path(sys.argv[1]).resolve(), Path(__file__).resolve().with_name("report.png")
options = ["--headless", "--hide-scrollbars", "--window-size=980,988", f"--screenshot={picture}"]
subprocess.run(["chromium", *options, *sys.argv[2:], page.as_uri()], check=True)
Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
    picture, optimize=True
)
