name: waiting
tasks:
  - { id: long, run: "printf '%17000s' x", effect: none }
  - { id: keep, uses: builtin.long_term_memory.write, with: { key: k, value: kept } }
  - { id: go, needs: [long, keep], uses: wait, with: { signal: go } }
  - { id: size, needs: [long, go], run: wc -c, stdin: "${{ tasks.long.output.stdout }}", effect: none }
  - { id: recall, needs: go, uses: builtin.long_term_memory.read, with: { key: k } }
