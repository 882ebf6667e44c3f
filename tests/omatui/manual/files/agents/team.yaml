providers:
  demo: { kind: fake }
agents:
  coordinator:
    model: any
    providerOptions: { finalText: { tasks: [{ title: Compare, description: Compare them. }] } }
