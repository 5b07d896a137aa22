description: The coder implements, the architect reviews and the supervisor verifies.
max_iterations: 15
steps:
  - name: implement
    agent: coder
    transitions:
      - {condition: done, next_step: review}
  - name: review
    agent: architect
    instruction: |
      Review this change against the task.

      {git_diff}
    transitions:
      - {condition: approved, next_step: verify}
      - {condition: rejected, next_step: implement}
  - name: verify
    agent: supervisor
    instruction: |
      Verify that this change does the task.

      {git_diff}
    transitions:
      - {condition: approved, next_step: COMPLETE}
      - {condition: rejected, next_step: implement}
