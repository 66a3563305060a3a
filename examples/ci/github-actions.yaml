# Plans the files in clusters/ on each pull request, and applies them on merge.
# Copy it to .github/workflows/clusters.yaml. The runner needs `slipway` on its
# PATH and a route to the server.
name: Clusters

on:
  pull_request:
    paths: [clusters/**]
  push:
    branches: [main]
    paths: [clusters/**]

permissions:
  contents: read

env:
  SLIPWAY_SERVER: ${{ vars.SLIPWAY_SERVER }}
  SLIPWAY_TOKEN: ${{ secrets.SLIPWAY_TOKEN }}

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        # Exit code 2 only says that there are changes.
        run: |
          code=0
          slipway plan -f clusters >plan.txt 2>&1 || code=$?
          cat plan.txt
          sed 's/^/    /' plan.txt >>"$GITHUB_STEP_SUMMARY"
          test $code = 0 || test $code = 2

  apply:
    if: github.event_name == 'push'
    runs-on: self-hosted
    concurrency: clusters
    steps:
      - uses: actions/checkout@v4
      - name: Apply
        # A plan above IN_PLACE fails here, until someone applies it with --max-impact.
        # So does one that is held for approval, with exit code 4; --wait would wait for that.
        run: slipway apply -f clusters --yes
