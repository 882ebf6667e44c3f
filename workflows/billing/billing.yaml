# Charges a customer once. In the demo its run was killed mid-charge, so nobody knows whether the money moved until
# the probe has asked the bank, which here is the file out/bank.log.
name: billing
description: Charge a customer, and send a receipt.
inputs:
  customer: acme
  cents: 4900
tasks:
  - id: invoice
    run: [printf, '{"customer": %s, "cents": %s}', "${{ inputs.customer | tojson }}", "${{ inputs.cents }}"]
    output: json
    effect: none

  - id: charge
    needs: [invoice]
    run: sh bank.sh charge
    env:
      CUSTOMER: "${{ tasks.invoice.output.customer }}"
      CENTS: "${{ tasks.invoice.output.cents }}"
    effect: once
    probe: sh bank.sh find
    compensate: { run: sh bank.sh refund, effect: once }

  - id: receipt
    needs: [charge]
    run: printf 'Thank you. %s' "$CHARGE" | tee out/receipt.txt
    env: { CHARGE: "${{ tasks.charge.output.stdout }}" }
    effect: idempotent
