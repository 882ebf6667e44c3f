name: order
inputs: { regions: [eu, us] }
memory: { working: { stage: new } }
runtime: { maxConcurrency: 1, budgets: { maxTotalTokens: 1000 } }
providers:
  fake: { kind: fake }
tools:
  count: { run: wc -c, description: Count bytes., effect: none }
agents:
  writer:
    provider: fake
    model: scripted
    tools: [count]
    capabilities: [prose]
    structuredOutput: { type: object, required: [note] }
    providerOptions: { toolInput: { of: this }, finalText: '{"note": "thanks"}' }
  judge: { provider: fake, model: scripted, providerOptions: { finalText: '{"accept": true}' } }
subworkflows:
  greet:
    inputs: { name: world }
    outputs: { text: "${{ tasks.say.output.stdout }}" }
    tasks: [{ id: say, run: [echo, "${{ inputs.name }}"], effect: none }]
tasks:
  - { id: build, run: sh build.sh, effect: idempotent, reads: [build.sh], artifacts: [app.txt] }
  - { id: note, prompt: Thank them., requires: { requiredCapabilities: [prose] }, verify: { judges: [judge] } }
  - { id: each, foreach: "${{ inputs.regions }}", run: [echo, "${{ vars.item }}"], effect: none }
  - { id: poll, loop: { maxIterations: 2, while: vars.loopIndex < 1 }, run: "true", effect: none }
  - { id: welcome, uses: "workflow:greet", with: { name: Ada } }
  - { id: stage, uses: builtin.memory.write, with: { key: stage, value: built } }
  - { id: save, needs: note, uses: builtin.write, with: { path: note.txt, content: "${{ tasks.note.output.note }}" } }
  - { id: pick, uses: router, route: { select: "${{ inputs.regions[0] }}", cases: [{ equals: eu, tasks: [charge] }], default: [other] } }
  - { id: other, needs: pick, run: "true" }
  - { id: charge, needs: [pick, build], run: echo charged >> bank, effect: once, compensate: { run: echo refunded >> bank } }
  - { id: ship, needs: [charge, save, stage], run: test -e fixed, effect: none, retry: { maxAttempts: 2 } }
