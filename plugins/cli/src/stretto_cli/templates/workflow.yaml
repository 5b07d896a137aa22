description: The coder implements, and a reviewer approves or sends it back.
steps:
  - name: implement
    agent: coder
    transitions:
      - {condition: done, next_step: review}
  - name: review
    agent: "@reviewer@"
    instruction: |
      Review this change.

      {git_diff}
    transitions:
      - {condition: approved, next_step: COMPLETE}
      - {condition: rejected, next_step: implement}
