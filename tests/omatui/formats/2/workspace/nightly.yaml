name: nightly
inputs: { region: { type: choice, options: [eu, us], default: eu } }
vars: { rate: 1.10 }
schedule: { cron: "30 2 * * *", timezone: UTC }
lock: books
hooks:
  failed: { run: test -e up }
tasks:
  - { id: due, run: "echo '[1, 2]'", output: json, effect: none, reads: [] }
  - { id: go, needs: due, uses: ask, with: { message: "Charge?", fields: { ticket: { type: string } } } }
  - id: charge
    needs: [due, go]
    foreach: { items: "${{ tasks.due.output }}", maxParallel: 1 }
    oncePer: ${{ vars.item }}
    run: echo "$OMATUI_IDEMPOTENCY_KEY" >> "item-$N.keys"; [ "$N" = 1 ] || [ -e up ] || exit 75
    env: { N: "${{ vars.item }}", RATE: "${{ vars.rate }}" }
    notAppliedExitCodes: [75]
    reads: []
