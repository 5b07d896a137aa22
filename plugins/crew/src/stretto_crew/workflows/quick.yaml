description: The coder alone, for small changes.
steps:
  - name: implement
    agent: coder
    transitions:
      - {condition: done, next_step: COMPLETE}
