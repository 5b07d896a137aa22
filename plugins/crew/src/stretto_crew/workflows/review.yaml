description: Three read-only reviewers examine your current change, and their findings become one list.
steps:
  - name: reviews
    instruction: |
      Review the change below. Give your findings, or say that you have none.
      If there is no change, review what the task names; if it names nothing, report that you are blocked.

      {git_change}
    parallel:
      - {name: design, agent: architect}
      - {name: security, agent: security-reviewer}
      - {name: performance, agent: performance-reviewer}
    transitions:
      - {condition: always, next_step: findings}
  - name: findings
    agent: architect
    show: true
    instruction: |
      Merge the reviews above into one numbered list, the gravest first, each with its file, line and fix.
      Give a fault that several reviewers found once. Drop a finding only if the code shows that it is wrong,
      and add none of your own. If nothing is left, say so. Your reply is all that the user will read.
    transitions:
      - {condition: always, next_step: COMPLETE}
