name: site

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: site

jobs:
  build:
    runs-on: ubuntu-latest # whose image has Node.js
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Keep the recordings of unchanged chapters
        uses: actions/cache@v5
        with:
          path: .site_cache
          key: site-${{ github.sha }}
          restore-keys: site-
      - run: make data
      - run: make site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - uses: actions/upload-artifact@v7
        with:
          name: colab
          path: site/colab

  # Colab opens only notebooks that are on GitHub. This branch holds nothing but the built copies.
  colab:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: colab
      - name: Replace the branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git init --initial-branch colab
          git add .
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --message "Build the notebooks of $GITHUB_SHA for Colab"
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" colab

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
