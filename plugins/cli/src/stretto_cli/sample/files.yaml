.gitignore: |
  __pycache__/
.openhands/microagents/money.md: |
  ---
  triggers: [cents]
  ---
  Money is whole cents, never a float. Shares of a sum add up to it, and differ by one cent at most.
bill.py: |
  def split(cents, people):
      """Each person's share of a bill."""
      return [cents // people] * people
test_bill.py: |
  import unittest

  from bill import split


  class Split(unittest.TestCase):
      def test_even(self):
          self.assertEqual(split(900, 3), [300, 300, 300])

      def test_no_cent_is_lost(self):
          self.assertEqual(sum(split(1000, 3)), 1000)
