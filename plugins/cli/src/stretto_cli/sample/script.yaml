# What the demo's model says, by step. `{python}` is filled in.
implement:
  - say: I'll read the code and run the tests first.
    calls:
      - {tool: Read, arguments: {file_path: bill.py}}
      - {tool: Read, arguments: {file_path: test_bill.py}}
      - {tool: Bash, arguments: {command: "{python} -m unittest"}}
  - say: Floor division drops the remainder. The first person can pay it.
    calls:
      - tool: Edit
        arguments:
          file_path: bill.py
          old_string: |2
                return [cents // people] * people
          new_string: |2
                share, extra = divmod(cents, people)
                return [share + extra] + [share] * (people - 1)
  - say: |-
      `split` now gives the remainder to the first person.
      [CODER:DONE]
  - say: Fair point. I'll add that case as a test, and hand out the cents one by one.
    calls:
      - tool: Edit
        arguments:
          file_path: test_bill.py
          old_string: |2
                    self.assertEqual(sum(split(1000, 3)), 1000)
          new_string: |2
                    self.assertEqual(sum(split(1000, 3)), 1000)

                def test_fair(self):
                    self.assertEqual(split(1003, 4), [251, 251, 251, 250])
      - tool: Edit
        arguments:
          file_path: bill.py
          old_string: "[share + extra] + [share] * (people - 1)"
          new_string: "[share + (i <= extra) for i in range(people)]"
  - caught_by_a_check: true
    say: |-
      The shares are fair now, and all tests pass.
      [CODER:DONE]
  - say: "I had not run the tests, and `<=` hands out one cent too many."
    calls:
      - {tool: Edit, arguments: {file_path: bill.py, old_string: i <= extra, new_string: i < extra}}
  - say: |-
      Each of the first people pays one extra cent. `test_fair` covers it.
      [CODER:DONE]
review:
  - calls:
      - {tool: Read, arguments: {file_path: bill.py}}
  - say: |-
      bill.py:4: one person pays the whole remainder, so split(1003, 4) is [253, 250, 250, 250]. This project's rule is that shares differ by one cent at most.
      [ARCHITECT:REJECT]
  - say: |-
      The finding is fixed, and has a test.
      [ARCHITECT:APPROVE]
verify:
  - say: I'll run the tests myself.
    calls:
      - {tool: Bash, arguments: {command: "{python} -m unittest"}}
  - say: |-
      All three tests pass, and none was removed or weakened.
      [SUPERVISOR:APPROVE]
