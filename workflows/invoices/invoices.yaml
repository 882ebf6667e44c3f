# A nightly job: finds the invoices that are due, asks before it charges them, charges each exactly once, and waits
# until the bank has closed its day. Start the bank first, with `python3 bank.py`. The demo does that for you.
#
# The bank refuses the expired card in invoices.csv. Correct that line, and repair: only that invoice is charged.
name: invoices
description: Charge the invoices that are due, each exactly once.
schedule: { cron: "30 2 * * *", timezone: Europe/Berlin }
lock: billing
envFile: bank.env
inputs:
  region: { type: choice, options: [eu, us], default: eu, description: Whose invoices to send }
  limit: { type: integer, default: 5000, minimum: 1 }
hooks:
  failed: { run: sh page.sh }
  paused: { run: sh page.sh }
  interrupted: { run: sh page.sh }
tasks:
  - id: due
    run: [sh, due.sh, invoices.csv, "${{ inputs.region }}", "${{ inputs.limit }}", "${{ run.scheduledAt | date }}"]
    output: json
    effect: none

  - id: go
    needs: due
    uses: ask
    with:
      message: Charge ${{ tasks.due.output | length }} customers?
      fields: { ticket: { type: string, required: true } }
    timeoutSeconds: 21600

  - id: charge
    needs: [due, go]
    foreach: { items: "${{ tasks.due.output }}", key: vars.item.id, maxParallel: 4 }
    oncePer: ${{ vars.item.id }}
    uses: http
    with:
      method: POST
      url: http://127.0.0.1:8737/charges
      headers: { Authorization: { env: BANK_TOKEN } }
      json: ${{ vars.item }}
    probe: [sh, was-charged.sh, "${{ vars.item.id }}"]
    reconcile: probe
    settleSeconds: 2
    retry: { maxAttempts: 3 }

  - id: settled
    needs: charge
    uses: wait
    with: { signal: bank-closed }
    timeoutSeconds: 43200
