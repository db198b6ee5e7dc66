# Measures on every GPU runner each night, then gates the results and writes the report.
# The history lives on the branch `benchlab-history`, or in the bucket that the variable BENCHLAB_STORE names.
# The report is an artifact of the run. It goes to GitHub Pages only if the variable BENCHLAB_PAGES is `true`.
name: benchlab nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: benchlab-nightly

env:
  BENCHLAB_STORE: ${{ vars.BENCHLAB_STORE }}
  AWS_REGION: ${{ vars.AWS_REGION }}

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        # Keep the runners that you have, here and in `--hosts` below.
        include:
          - { host: nvidia, require: cuda }
          - { host: vulkan, require: wgpu }
          - { host: apple, require: wgpu }
    runs-on: [self-hosted, "${{ matrix.host }}"]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
      - name: Measure
        run: cargo xtask nightly measure --host-name ${{ matrix.host }} --require ${{ matrix.require }} --records "$RUNNER_TEMP/records"
        env:
          # Anyone can read a public repository's artifacts and history branch.
          BENCHLAB_KEEP_LOGS: ${{ vars.BENCHLAB_KEEP_LOGS == 'true' || (github.event.repository.private == true && vars.BENCHLAB_PAGES != 'true') }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: records-${{ matrix.host }}
          path: ${{ runner.temp }}/records
          overwrite: true

  publish:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: records-*
          path: ${{ runner.temp }}/records
      - name: Merge, gate and report
        run: cargo xtask nightly publish --hosts nvidia,vulkan,apple --records "$RUNNER_TEMP/records" --out "$RUNNER_TEMP/site"
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: ${{ runner.temp }}/site
          overwrite: true

  # A deployment replaces the repository's whole Pages site, which may be public even if the repository is not.
  # It is a job of its own, so that the night is stored whatever Pages allows.
  pages:
    needs: publish
    if: ${{ !cancelled() && vars.BENCHLAB_PAGES == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: report
          path: site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site
      - id: pages
        uses: actions/deploy-pages@v4
