steps:
  - name: implement
    agent: coder
    instruction: Do the task.
    transitions:
      - {condition: done, next_step: review}
      - {condition: blocked, next_step: ABORT}
  - name: review
    agent: architect
    instruction: Review the change.
    transitions:
      - {condition: approved, next_step: COMPLETE}
      - {condition: rejected, next_step: implement}
