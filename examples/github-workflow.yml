# Checks the manifests of a pull request, and loads once it is merged.
# Save as .github/workflows/loadrun.yml, and set these in the repository's settings:
#   variable LOADRUN_GIT   the git URL of loadrun
#   variable LOADRUN_REV   the commit of it to install
#   secret DATABASE_URL
name: loadrun

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# A second push waits for the first load, instead of ending with exit code 4.
concurrency: loadrun-${{ github.ref }}

jobs:
  loadrun:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/loadrun
          key: loadrun-${{ runner.os }}-${{ vars.LOADRUN_REV }}

      - name: Install
        if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$GIT" --rev "$REV" loadrun
        env:
          GIT: ${{ vars.LOADRUN_GIT }}
          REV: ${{ vars.LOADRUN_REV }}

      - name: Check
        run: loadrun check jobs/ --output-format github

      - name: Load
        if: github.event_name == 'push'
        run: loadrun jobs/
        env:
          DATABASE_URL: ${{ secrets.DATABASE_URL }}
