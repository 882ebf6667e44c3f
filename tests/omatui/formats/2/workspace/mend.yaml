name: mend
tasks:
  - { id: encode, run: rm indexed, effect: idempotent }
recovery:
  actions:
    reindex: { run: touch indexed, validate: "true", effect: idempotent }
  diagnostics: [{ match: { task: encode }, action: reindex }]
