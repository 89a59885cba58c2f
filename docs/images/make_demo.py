"""Draws demo.png from the streams of `gemcore demo`: `python docs/images/make_demo.py`."""

from pathlib import Path

from PIL import Image

from gemcore.cli.demo import classifier_demo, optimizer_demo
from gemcore.report import plot_charts

path = Path(__file__).with_name("demo.png")
plot_charts([optimizer_demo(0).charts[0], classifier_demo(0).charts[0]]).savefig(path, dpi=110)
Image.open(path).convert("RGB").quantize(96).save(path, optimize=True)
