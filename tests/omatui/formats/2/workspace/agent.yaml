name: agent
providers:
  fake: { kind: fake }
tools:
  mail: { run: cat >> mails, effect: once }
agents:
  clerk: { model: scripted, tools: [mail], maxTurns: 1, providerOptions: { toolInput: { to: ada }, finalText: Sent. } }
tasks:
  - { id: write, prompt: Write to Ada. }
