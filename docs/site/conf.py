"""Sphinx's settings for the web edition. `python -m tools.web` writes the pages that it reads."""

import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from sphinxcontrib.katex import KaTeXServer

project = html_title = "Annotated: the Transformer"
language = "en"
extensions = ["myst_nb", "sphinx_copybutton", "sphinxcontrib.katex"]
exclude_patterns = ["_static", "_extra"]

# Markdown as Jupyter reads it, and outputs as they were saved.
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
nb_execution_mode = "off"
smartquotes = False  # a quoted token must stay as the code prints it
highlight_language = "none"

katex_prerender = True
katex_css_path = "katex/katex.min.css"
copybutton_selector = "div:not(.output) > div.highlight > pre"

html_theme = "furo"
html_theme_options = {"top_of_page_buttons": []}
html_static_path = ["_static"]
html_extra_path = ["_extra"]
html_css_files = ["screen.css", "player.css", "page.css"]
html_js_files = [("page.js", {"type": "module"})]
html_favicon = "_static/icon.svg"
html_copy_source = html_use_index = html_show_copyright = False


def _start_katex(folder: Path, timeout: float) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Wait until the server listens. The extension connects too soon on a busy machine."""
    command, pipe = KaTeXServer.build_command(socket=folder / "katex.sock"), subprocess.PIPE
    server = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder)
    deadline = time.monotonic() + max(timeout, 60)
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError, ConnectionRefusedError):
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(folder / "katex.sock"))
            return server, connection
        connection.close()
        time.sleep(0.05)
    server.kill()
    raise RuntimeError("Node.js did not start KaTeX")


KaTeXServer.start_server_process = staticmethod(_start_katex)
