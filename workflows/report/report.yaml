# Two agents on the scripted `fake` provider, so it needs no key. `publish` calls a tool and then has no turn left
# to answer in. Raise its `maxTurns` to 2 and repair: `analyze` is reused, with no model call.
name: report
description: One agent analyses a status page, and another publishes the finding.
providers:
  fake: { kind: fake }
agents:
  analyst:
    provider: fake
    model: scripted
    instructions: Read the status page, and say which service is degraded.
    tools: [file_read]
    structuredOutput:
      type: object
      required: [service]
      properties: { service: { type: string } }
    providerOptions:
      toolInput: { path: status.txt }
      finalText: '{"service": "search"}'
  publisher:
    provider: fake
    model: scripted
    instructions: Check the finding against the status page, and confirm it.
    tools: [file_read]
    maxTurns: 1
    structuredOutput:
      type: object
      required: [confirmed]
      properties: { confirmed: { type: boolean } }
    providerOptions:
      toolInput: { path: status.txt }
      finalText: '{"confirmed": true}'
tasks:
  - id: analyze
    agent: analyst
    prompt: Which service is degraded?

  - id: publish
    needs: [analyze]
    agent: publisher
    prompt: "Confirm that ${{ tasks.analyze.output.service }} is degraded."

  - id: verify
    needs: [publish]
    uses: builtin.assert
    with: { that: "${{ tasks.publish.output.confirmed }}", message: the publisher did not confirm the finding }

  - id: artifact
    needs: [analyze, verify]
    uses: builtin.write
    with: { path: out/finding.txt, content: "${{ tasks.analyze.output.service }} is degraded" }
outputs:
  degraded: "${{ tasks.analyze.output.service }}"
