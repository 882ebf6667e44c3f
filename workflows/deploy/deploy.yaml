# A runbook: one deployment at a time, a go or no-go, a canary that is watched for a while, and then the other hosts
# one by one. If anything fails, or anyone says no, every host goes back to the version that it had.
#
# The hosts are files under out/. A version that ends in `-bad` fails its health check.
name: deploy
description: Roll a version out, with a canary and a rollback.
lock: deploy-${{ inputs.stage }}
inputs:
  stage: { type: choice, options: [staging, production], default: staging }
  version: { type: string, required: true, pattern: '\d+\.\d+\.\d+(-\w+)?', description: Such as 1.4.0 }
  soak: { type: integer, default: 10, minimum: 0, description: Seconds for which the canary is watched }
env:
  STAGE: ${{ inputs.stage }}
  VERSION: ${{ inputs.version }}
compensation: { onFailure: automatic }
tasks:
  - id: hosts
    run: sh fleet.sh list
    output: json
    effect: none

  - id: go
    needs: hosts
    uses: ask
    with:
      message: Deploy ${{ inputs.version }} to the ${{ tasks.hosts.output | length }} hosts of ${{ inputs.stage }}?
      fields: { ticket: { type: string, required: true, description: The change request } }

  - id: canary
    needs: [hosts, go]
    run: [sh, fleet.sh, install, "${{ tasks.hosts.output[0] }}"]
    effect: once
    compensate: { run: [sh, fleet.sh, roll-back, "${{ tasks.hosts.output[0] }}"] }

  - id: soak
    needs: canary
    uses: wait
    with: { seconds: "${{ inputs.soak }}" }

  - id: healthy
    needs: [hosts, soak]
    run: [sh, fleet.sh, check, "${{ tasks.hosts.output[0] }}"]
    effect: none

  - id: promote
    needs: healthy
    uses: ask
    with: { message: The canary is healthy. Go on with the other hosts? }

  - id: rollout
    needs: [hosts, promote]
    foreach: { items: "${{ tasks.hosts.output[1:] }}", maxParallel: 1, maxFailures: 1 }
    run: [sh, fleet.sh, install, "${{ vars.item }}"]
    effect: once
    compensate: { run: [sh, fleet.sh, roll-back, "${{ vars.item }}"] }
