"""Sphinx's settings for the web edition. `python -m tools.web` writes the pages that it reads."""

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
