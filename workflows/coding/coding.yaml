# An agent mends a failing test, and you review each change as a diff. It needs no key, because the `fake` provider
# plays the model. For a real one, change `kind` and `model`, and remove `providerOptions`.
#
# Reject the first edit with a reason: the agent hears it, and tries another way.
name: coding
description: An agent mends a failing test, and each change is reviewed.
policy: { approval: mutations }
providers:
  model: { kind: fake }
agents:
  coder:
    model: scripted
    instructions: Make the tests pass with the smallest change. Do not edit the tests.
    toolPreset: readwrite
    providerOptions:
      replies:
        - toolCalls: [{ name: grep, arguments: { pattern: def median } }]
        - toolCalls: [{ name: file_read, arguments: { path: stats.py } }]
        - text: An even count has two middle values.
          toolCalls:
            - name: file_edit
              arguments:
                path: stats.py
                old_string: "    return ordered[middle]\n"
                new_string: "    return (ordered[middle] + ordered[~middle]) / 2\n"
        - when: rejected
          toolCalls:
            - name: file_edit
              arguments:
                path: stats.py
                old_string: "    return ordered[middle]\n"
                new_string: "    if len(ordered) % 2:\n        return ordered[middle]\n    return (ordered[middle - 1] + ordered[middle]) / 2\n"
        - The median of an even count is now the mean of the two middle values.
tasks:
  - { id: before, run: python3 -B -m unittest 2>&1 || true, effect: none }
  - { id: mend, needs: before, prompt: The tests fail as shown below. Mend the code. }
  - { id: after, needs: mend, run: python3 -B -m unittest, effect: none }
