# Tasks of one function. They are model-written; ../cases.ts has the format, and ../hidden-tests.ts what `tests` may call.
- name: shelf-label
  language: python
  idea: >-
    In Python, write shelf.py with a function shelf_label(aisle, number). It returns the aisle in upper case, a hyphen, and
    the number padded with zeros to at least three digits. For example, shelf_label("b", 7) returns "B-007".
  tests: |
    from shelf import shelf_label
    same(shelf_label("b", 7), "B-007")
    same(shelf_label("Ka", 42), "KA-042")
    same(shelf_label("z", 0), "Z-000")
    same(shelf_label("c", 1234), "C-1234")
  solution:
    shelf.py: |
      def shelf_label(aisle, number):
          return f"{aisle.upper()}-{number:03d}"

- name: late-fee
  language: javascript
  idea: >-
    In JavaScript, write the ES module fee.mjs, which exports a function named lateFee(days). It returns the fee in cents
    for a book that is that many days late. The first 2 days are free. Each further day costs 25 cents. The fee is never
    more than 500. For example, lateFee(5) returns 75.
  tests: |
    const { lateFee } = await import("./fee.mjs");
    same([0, 1, 2, 3, 5, 21, 22, 23, 400].map((days) => lateFee(days)), [0, 0, 0, 25, 75, 475, 500, 500, 500]);
  solution:
    fee.mjs: |
      export const lateFee = (days) => Math.min(500, Math.max(0, days - 2) * 25);

- name: frost-count
  language: python
  idea: >-
    In Python, write frost.py with a function count_frosts(readings), which takes a list of temperatures. It returns how
    many readings are below zero while the reading just before is zero or above. The first reading never counts. For
    example, count_frosts([3, -1, -2, 0, -4]) returns 2.
  tests: |
    from frost import count_frosts
    same(count_frosts([3, -1, -2, 0, -4]), 2)
    same(count_frosts([]), 0)
    same(count_frosts([-5]), 0)
    same(count_frosts([-5, -1, 2]), 0)
    same(count_frosts([1, 0, 1, -0.5, 4, -3, 2, -1]), 3)
  solution:
    frost.py: |
      def count_frosts(readings):
          return sum(before >= 0 > now for before, now in zip(readings, readings[1:]))

- name: tip-jar
  language: python
  idea: >-
    In Python, write tips.py with a function share_tips(cents, hours). hours is a dict from a name to whole hours worked.
    It returns a dict from name to whole cents, which leaves out anyone with 0 hours. Each person first gets cents times
    their hours divided by the total hours, rounded down. The cents that are left over go one each to the people with the
    fewest hours; of people with equal hours, the first in alphabetical order comes first. It raises ValueError if the total
    of hours is 0 or if cents is negative.
  tests: |
    from tips import share_tips
    same(share_tips(900, {"ann": 1, "bo": 2}), {"ann": 300, "bo": 600})
    same(share_tips(101, {"cy": 1, "bo": 1, "ann": 1}), {"ann": 34, "bo": 34, "cy": 33})
    same(share_tips(10, {"ann": 5, "bo": 0, "cy": 2, "di": 4}), {"ann": 4, "cy": 2, "di": 4})
    same(share_tips(10, {"ann": 2, "bo": 1}), {"ann": 6, "bo": 4})
    same(share_tips(0, {"ann": 3}), {"ann": 0})
    raises(ValueError, share_tips, 5, {"ann": 0})
    raises(ValueError, share_tips, 5, {})
    raises(ValueError, share_tips, -1, {"ann": 1})
  solution:
    tips.py: |
      def share_tips(cents, hours):
          total = sum(hours.values())
          if total == 0 or cents < 0:
              raise ValueError("nothing to share")
          shares = {name: cents * worked // total for name, worked in hours.items() if worked}
          for name in sorted(shares, key=lambda name: (hours[name], name))[: cents - sum(shares.values())]:
              shares[name] += 1
          return shares

- name: seat-summary
  language: javascript
  idea: >-
    In JavaScript, write the ES module seats.mjs, which exports a function named describeSeats(seats). Each seat is a
    string of one row letter, in either case, and a number, such as "b12". It returns one string. Rows are in alphabetical
    order, joined by "; ". Each row is its upper-case letter, then its numbers in rising order, joined by ",". A run of three
    or more consecutive numbers is written first-last. A repeated seat counts once. No seats give "". For example,
    ["B4", "a2", "A1", "A3", "B5"] gives "A1-3; B4,5".
  tests: |
    const { describeSeats } = await import("./seats.mjs");
    same(describeSeats(["B4", "a2", "A1", "A3", "B5"]), "A1-3; B4,5");
    same(describeSeats([]), "");
    same(describeSeats(["c10", "C9", "C2", "c9", "C11", "C20", "C21"]), "C2,9-11,20,21");
    same(describeSeats(["Z1", "m7", "M7"]), "M7; Z1");
    same(describeSeats(["D1", "D2", "D3", "D4", "D6", "D7", "D8", "E9"]), "D1-4,6-8; E9");
  solution:
    seats.mjs: |
      export function describeSeats(seats) {
        const rows = {};
        for (const seat of seats) (rows[seat[0].toUpperCase()] ??= new Set()).add(Number(seat.slice(1)));
        return Object.keys(rows).sort().map((row) => {
          const runs = [];
          for (const number of [...rows[row]].sort((a, b) => a - b)) {
            if (runs.at(-1)?.at(-1) === number - 1) runs.at(-1).push(number);
            else runs.push([number]);
          }
          return row + runs.map((run) => (run.length > 2 ? `${run[0]}-${run.at(-1)}` : run.join(","))).join(",");
        }).join("; ");
      }

- name: kiln-program
  language: python
  idea: >-
    In Python, write kiln.py with a function temperature_at(steps, minute), which returns a kiln's temperature at that
    minute. The kiln is at 20 degrees at minute 0. Each step is a tuple (target, rate, hold): the temperature moves
    steadily up or down to target at rate degrees a minute, then stays there for hold minutes, and then the next step begins.
    After the last step, the kiln cools by 2 degrees a minute, but never below 20. Targets are 20 or more. It raises
    ValueError if minute is negative, or if any step's rate is 0 or less, even a step not yet reached.
  tests: |
    from kiln import temperature_at
    steps = [(120, 10, 5), (60, 4, 10)]
    for minute, degrees in [(0, 20), (2.5, 45), (10, 120), (14, 120), (20, 100), (30, 60), (40, 60), (45, 50), (500, 20)]:
        same(round(temperature_at(steps, minute), 6), degrees)
    same(round(temperature_at([], 9), 6), 20)
    same(round(temperature_at([(25, 2, 0)], 3), 6), 24)
    raises(ValueError, temperature_at, steps, -1)
    raises(ValueError, temperature_at, steps + [(90, 0, 1)], 1)
  solution:
    kiln.py: |
      def temperature_at(steps, minute):
          if minute < 0 or any(rate <= 0 for _, rate, _ in steps):
              raise ValueError("bad program")
          now = 20
          for target, rate, hold in steps:
              ramp = abs(target - now) / rate
              if minute < ramp:
                  return now + minute * (rate if target > now else -rate)
              now, minute = target, minute - ramp - hold
              if minute <= 0:
                  return now
          return max(20, now - 2 * minute)
