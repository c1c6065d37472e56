# Publishes the course. In a fork, enable Actions, and set Settings > Pages > Source to
# "GitHub Actions". Your own lessons go in a directory named my-lessons.
name: Publish the course

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: python run.py --install-only
      - run: |
          lesson_flags=()
          if [ -d my-lessons ]; then lesson_flags=(--lessons my-lessons); fi
          .venv/bin/ptrgen site _site --live --source-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${lesson_flags[@]}"
      - uses: actions/upload-pages-artifact@v5

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
