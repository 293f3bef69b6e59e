"""Photograph whole pages of the built site, in columns side by side, with every fold open."""

import argparse
import io
from pathlib import Path

from PIL import Image

from tools.web.browser import BUILT, LAPTOP, PHONE, Visit, running_site

SHEET = 1900  # pixels, both ways


def photograph(visit: Visit, stem: Path) -> None:
    """Write as many sheets as the page's text needs."""
    page = visit.page
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for widget in page.locator(".widget").all():
        visit.live(widget)
    page.evaluate("scrollTo({ top: 0, behavior: 'instant' })")
    box = page.locator(".content").bounding_box()
    assert box is not None
    width, tops = round(box["width"]), range(0, round(box["y"] + box["height"]), SHEET)
    across = SHEET // (width + 10)
    for first in range(0, len(tops), across):
        sheet = Image.new("RGB", (across * (width + 10), SHEET), "grey")
        for column, top in enumerate(tops[first : first + across]):
            png = page.screenshot(
                full_page=True, clip={"x": box["x"], "y": top, "width": width, "height": SHEET}
            )
            sheet.paste(Image.open(io.BytesIO(png)), (column * (width + 10), 0))
        sheet.save(f"{stem}_{first // across}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", help="such as notebooks/01_attention.html")
    parser.add_argument("--site", type=Path, default=BUILT)
    parser.add_argument("--out", type=Path, default=Path("runs/screenshots"))
    parser.add_argument("--phone", action="store_true", help="390 pixels wide, with touch")
    parser.add_argument("--dark", action="store_true")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    scheme = "dark" if args.dark else "light"
    with running_site(args.site) as site:
        for name in args.pages:
            with site.open(name, PHONE if args.phone else LAPTOP, color_scheme=scheme) as visit:
                device = "phone" if args.phone else "laptop"
                photograph(visit, args.out / f"{Path(name).stem}_{device}_{scheme}")


if __name__ == "__main__":
    main()
