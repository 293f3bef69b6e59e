"""The web edition's build. `python -m tools.web` runs it, and docs/web.md describes it."""
