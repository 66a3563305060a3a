# Plans the files in clusters/ on each pull request, and on merge applies exactly the plan
# that was reviewed. Copy it to .github/workflows/clusters.yaml. The runner needs `slipway`
# and `gh` on its PATH, and a route to the server.
name: Clusters

on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
    branches: [main]
    paths: [clusters/**]

env:
  SLIPWAY_SERVER: ${{ vars.SLIPWAY_SERVER }}
  SLIPWAY_TOKEN: ${{ secrets.SLIPWAY_TOKEN }}
  GH_TOKEN: ${{ github.token }}
  GH_REPO: ${{ github.repository }}
  PULL_REQUEST: ${{ github.event.pull_request.number }}
  COMMIT: ${{ github.event.pull_request.head.sha }}

jobs:
  plan:
    if: github.event.action != 'closed'
    runs-on: self-hosted
    permissions: {contents: read, pull-requests: write}
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        # Exit code 2 only says that there are changes.
        run: |
          code=0
          slipway plan -f clusters --out plan.json -o markdown >plan.md || code=$?
          gh pr comment "$PULL_REQUEST" --body-file plan.md
          test $code = 0 || test $code = 2
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}

  apply:
    if: github.event.pull_request.merged
    runs-on: self-hosted
    permissions: {actions: read}
    steps:
      - name: Apply
        # It fails with PLAN_CHANGED, and changes nothing, if a cluster has moved since the plan.
        # The next pull request plans all that is left, or run `slipway apply -f clusters` yourself.
        # A plan above IN_PLACE fails too, until someone applies it with --max-impact.
        # So does one that is held for approval, with exit code 4; --wait would wait for that.
        run: |
          reviewed=$(mktemp -d)
          run=$(gh run list --workflow clusters.yaml --commit "$COMMIT" --status success --limit 1 --json databaseId --jq '.[0].databaseId')
          gh run download "${run:?no plan of this commit has succeeded}" --name plan --dir "$reviewed"
          slipway apply --plan "$reviewed/plan.json" --yes
