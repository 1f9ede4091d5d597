# Bugs and features in three small repositories. They are model-written; ../cases.ts has the format.
# Each repository is written out once, without a bug, and each bug task plants its own.
- name: bug-1
  language: python
  idea: >-
    Doubling a recipe gives too little flour. Recipe("Bread", 2, ["1 1/2 cups flour"]).scaled(4).lines() returns
    ["1 cup flour"], and it should be ["3 cup flour"].
  repository: &pantry
    README.md: |
      # pantry

      Scales recipes and makes shopping lists. Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    pantry/__init__.py: |
      from .ingredient import Ingredient, parse_ingredient
      from .recipe import Recipe
      from .shopping import shopping_list, still_needed
      from .units import convert

      __all__ = ["Ingredient", "Recipe", "convert", "parse_ingredient", "shopping_list", "still_needed"]
    pantry/amounts.py: |
      """Amounts as cooks write them."""
      from fractions import Fraction


      def parse_amount(text):
          """Reads a whole number, a decimal, a fraction or a mixed number."""
          total = Fraction(0)
          for part in text.split():
              total += Fraction(part)
          return total


      def format_amount(amount):
          """Writes an amount as a mixed number, with a denominator of 8 at most."""
          whole, rest = divmod(Fraction(amount).limit_denominator(8), 1)
          if not rest:
              return str(whole)
          if not whole:
              return str(rest)
          return f"{whole} {rest}"
    pantry/units.py: |
      """Kitchen units. Things that are counted have the unit None."""
      from fractions import Fraction

      # The kind of each unit, and its size in grams or millilitres.
      UNITS = {
          "g": ("mass", 1),
          "kg": ("mass", 1000),
          "ml": ("volume", 1),
          "l": ("volume", 1000),
          "tsp": ("volume", 5),
          "tbsp": ("volume", 15),
          "cup": ("volume", 240),
      }
      SPELLINGS = {"gram": "g", "grams": "g", "litre": "l", "litres": "l", "cups": "cup"}


      def unit_named(word):
          """The unit that a word stands for, or None."""
          word = word.lower()
          word = SPELLINGS.get(word, word)
          return word if word in UNITS else None


      def kind_of(unit):
          return "count" if unit is None else UNITS[unit][0]


      def convert(amount, source, target):
          """An amount of the source unit, in the target unit."""
          if kind_of(source) != kind_of(target):
              raise ValueError(f"cannot convert {source} to {target}")
          if source is None:
              return Fraction(amount)
          return Fraction(amount) * UNITS[source][1] / UNITS[target][1]
    pantry/names.py: |
      """Tells when two names mean the same thing."""


      def singular(word):
          if word.endswith("ies"):
              return word[:-3] + "y"
          if word.endswith(("oes", "ches")):
              return word[:-2]
          if word.endswith("s") and not word.endswith("ss"):
              return word[:-1]
          return word


      def name_key(name):
          """The same for every spelling of one ingredient."""
          *first, last = name.lower().split()
          return " ".join([*first, singular(last)])
    pantry/ingredient.py: |
      """One line of a recipe."""
      import re
      from collections import namedtuple

      from .amounts import format_amount, parse_amount
      from .units import unit_named

      LINE = re.compile(r"\s*(\d[\d./ ]*)\s(\S.*)")


      class Ingredient(namedtuple("Ingredient", "amount unit name")):
          def __str__(self):
              parts = [format_amount(self.amount), self.unit, self.name]
              return " ".join(part for part in parts if part)


      def parse_ingredient(line):
          """Reads a line such as "200 g rice" or "3 eggs"."""
          match = LINE.fullmatch(line)
          if not match:
              raise ValueError(f"not an ingredient: {line!r}")
          words = match.group(2).split()
          unit = unit_named(words[0]) if len(words) > 1 else None
          name = " ".join(words[1:] if unit else words)
          return Ingredient(parse_amount(match.group(1)), unit, name)
    pantry/recipe.py: |
      from fractions import Fraction

      from .ingredient import parse_ingredient


      class Recipe:
          """A title, how many it serves, and its ingredients, as lines of text or as Ingredients."""

          def __init__(self, title, serves, ingredients):
              if serves <= 0:
                  raise ValueError("a recipe must serve someone")
              self.title = title
              self.serves = serves
              self.ingredients = [parse_ingredient(item) if isinstance(item, str) else item for item in ingredients]

          def scaled(self, serves):
              """The same recipe for another number of people."""
              factor = Fraction(serves, self.serves)
              items = [item._replace(amount=item.amount * factor) for item in self.ingredients]
              return Recipe(self.title, serves, items)

          def lines(self):
              return [str(item) for item in self.ingredients]
    pantry/shopping.py: |
      """Shopping lists, in alphabetical order. An item keeps the name and the unit that it had first."""
      from .ingredient import parse_ingredient
      from .names import name_key
      from .units import convert, kind_of


      def key_of(item):
          return name_key(item.name), kind_of(item.unit)


      def add_up(items):
          totals = {}
          for item in items:
              known = totals.get(key_of(item))
              if known is None:
                  totals[key_of(item)] = item
              else:
                  more = convert(item.amount, item.unit, known.unit)
                  totals[key_of(item)] = known._replace(amount=known.amount + more)
          return totals


      def shopping_list(recipes):
          """All that the recipes need, with each ingredient once."""
          return still_needed(recipes, [])


      def still_needed(recipes, cupboard):
          """The shopping list, less the lines in the cupboard."""
          wanted = add_up(item for recipe in recipes for item in recipe.ingredients)
          owned = add_up(parse_ingredient(line) for line in cupboard)
          lines = []
          for key in sorted(wanted):
              item = wanted[key]
              if key in owned:
                  have = convert(owned[key].amount, owned[key].unit, item.unit)
                  item = item._replace(amount=item.amount - have)
              if item.amount > 0:
                  lines.append(str(item))
          return lines
    tests/__init__.py: ""
    tests/test_recipe.py: |
      import unittest

      from pantry import Recipe, convert, parse_ingredient


      class RecipeTest(unittest.TestCase):
          def test_parses_a_line(self):
              self.assertEqual(parse_ingredient("200 grams brown rice"), (200, "g", "brown rice"))
              self.assertEqual(parse_ingredient("3 eggs"), (3, None, "eggs"))

          def test_scales(self):
              recipe = Recipe("Pancakes", 4, ["3 eggs", "1/2 cup milk"])
              self.assertEqual(recipe.scaled(2).lines(), ["1 1/2 eggs", "1/4 cup milk"])

          def test_converts(self):
              self.assertEqual(convert(2, "tbsp", "tsp"), 6)
              with self.assertRaises(ValueError):
                  convert(1, "g", "ml")
    tests/test_shopping.py: |
      import unittest

      from pantry import Recipe, shopping_list, still_needed

      RECIPES = [Recipe("Soup", 2, ["2 tomatoes", "100 g rice"]), Recipe("Salad", 2, ["1 Tomato", "50 g rice"])]


      class ShoppingTest(unittest.TestCase):
          def test_adds_up(self):
              self.assertEqual(shopping_list(RECIPES), ["150 g rice", "3 tomatoes"])

          def test_leaves_out_what_is_there(self):
              self.assertEqual(still_needed(RECIPES, ["1 kg rice", "1 tomato"]), ["2 tomatoes"])
  plant:
    pantry/amounts.py:
      - { old: "total += Fraction(part)", new: "total = Fraction(part)" }
  tests: |
    from fractions import Fraction
    from pantry import Recipe, parse_ingredient, shopping_list
    same(Recipe("Bread", 2, ["1 1/2 cups flour"]).scaled(4).lines(), ["3 cup flour"])
    same(parse_ingredient("2 3/4 tsp salt"), (Fraction(11, 4), "tsp", "salt"))
    same(Recipe("A", 4, ["3 eggs", "1/2 cup milk", "0.5 l stock"]).scaled(2).lines(), ["1 1/2 eggs", "1/4 cup milk", "1/4 l stock"])
    same(shopping_list([Recipe("A", 1, ["10 1/4 g yeast", "1 g yeast"])]), ["11 1/4 g yeast"])

- name: bug-2
  language: javascript
  idea: |-
    A customer was undercharged.

        new Invoice({ date: "2025-03-03" }).add({ name: "Tape", price: "4.5", quantity: 2 }).total()

    gives 810 cents. Two at 4.5 should come to 900.
  repository: &billing
    README.md: |
      # billing

      Makes invoices. Amounts are whole cents, and dates are text such as 2025-03-03. Run the tests with `npm test`.
    package.json: |
      {
        "name": "billing",
        "version": "1.0.0",
        "type": "module",
        "main": "src/index.js",
        "scripts": { "test": "node --test" }
      }
    src/index.js: |
      export { instalments } from "./instalments.js";
      export { Invoice } from "./invoice.js";
      export { formatMoney, parseMoney } from "./money.js";
      export { render } from "./render.js";
    src/money.js: |
      /** Text such as "12.50" as cents. */
      export function parseMoney(text) {
        const match = /^(\d+)(?:\.(\d{1,2}))?$/.exec(text.trim().replaceAll(",", ""));
        if (!match) throw new RangeError(`Not an amount: ${text}`);
        const [, whole, decimals = ""] = match;
        return Number(whole) * 100 + Number(decimals.padEnd(2, "0"));
      }

      /** Cents as text, with commas between the thousands. */
      export function formatMoney(cents) {
        const size = Math.abs(cents);
        const whole = Math.floor(size / 100).toLocaleString("en-US");
        return `${cents < 0 ? "-" : ""}${whole}.${String(size % 100).padStart(2, "0")}`;
      }

      /** To the nearest cent. */
      export function percentOf(cents, percent) {
        return Math.round((cents * percent) / 100);
      }
    src/dates.js: |
      const day = 24 * 60 * 60 * 1000;

      export function addDays(date, days) {
        return new Date(Date.parse(date) + days * day).toISOString().slice(0, 10);
      }

      export function isWeekend(date) {
        const weekday = new Date(date).getUTCDay();
        return weekday === 0 || weekday === 6;
      }

      /** The date itself, or the first working day after it. */
      export function workingDayFrom(date) {
        let result = date;
        while (isWeekend(result)) result = addDays(result, 1);
        return result;
      }
    src/discounts.js: |
      import { percentOf } from "./money.js";

      // Each step begins at its own quantity. The largest comes first.
      const steps = [
        { from: 100, percent: 15 },
        { from: 50, percent: 10 },
        { from: 10, percent: 5 },
      ];

      export function bulkPercent(quantity) {
        const step = steps.find(({ from }) => quantity >= from);
        return step ? step.percent : 0;
      }

      /** What a line costs after its bulk discount. */
      export function lineTotal({ cents, quantity }) {
        const full = cents * quantity;
        return full - percentOf(full, bulkPercent(quantity));
      }
    src/invoice.js: |
      import { addDays, workingDayFrom } from "./dates.js";
      import { lineTotal } from "./discounts.js";
      import { parseMoney, percentOf } from "./money.js";

      export class Invoice {
        /** `terms` is the number of days to pay in. */
        constructor({ date, terms = 30, taxPercent = 0 }) {
          this.date = date;
          this.terms = terms;
          this.taxPercent = taxPercent;
          this.lines = [];
        }

        add({ name, price, quantity = 1 }) {
          if (!Number.isInteger(quantity) || quantity < 1) throw new RangeError(`Not a quantity: ${quantity}`);
          this.lines.push({ name, cents: parseMoney(price), quantity });
          return this;
        }

        subtotal() {
          return this.lines.reduce((sum, line) => sum + lineTotal(line), 0);
        }

        tax() {
          return percentOf(this.subtotal(), this.taxPercent);
        }

        total() {
          return this.subtotal() + this.tax();
        }

        dueDate() {
          return workingDayFrom(addDays(this.date, this.terms));
        }
      }
    src/instalments.js: |
      /** Splits cents into payments that are as equal as can be. The larger ones come first. */
      export function instalments(cents, count) {
        if (!Number.isInteger(count) || count < 1) throw new RangeError(`Not a number of payments: ${count}`);
        const each = Math.floor(cents / count);
        const rest = cents % count;
        return Array.from({ length: count }, (_, index) => (index < rest ? each + 1 : each));
      }
    src/render.js: |
      import { lineTotal } from "./discounts.js";
      import { formatMoney } from "./money.js";

      function row(label, cents) {
        return label.padEnd(24) + formatMoney(cents).padStart(12);
      }

      /** An invoice as plain text. */
      export function render(invoice) {
        const rows = invoice.lines.map((line) => row(`${line.quantity} x ${line.name}`, lineTotal(line)));
        if (invoice.taxPercent > 0) rows.push(row(`Tax ${invoice.taxPercent}%`, invoice.tax()));
        rows.push(row("Total", invoice.total()), `Due on ${invoice.dueDate()}`);
        return rows.join("\n");
      }
    test/money.test.js: |
      import assert from "node:assert/strict";
      import { test } from "node:test";
      import { formatMoney, instalments, parseMoney } from "../src/index.js";

      test("reads and writes amounts", () => {
        assert.equal(parseMoney("1,200.05"), 120005);
        assert.equal(parseMoney("7"), 700);
        assert.equal(formatMoney(-120005), "-1,200.05");
        assert.throws(() => parseMoney("free"), RangeError);
      });

      test("splits an amount", () => {
        assert.deepEqual(instalments(900, 3), [300, 300, 300]);
        assert.deepEqual(instalments(1000, 3), [334, 333, 333]);
      });
    test/invoice.test.js: |
      import assert from "node:assert/strict";
      import { test } from "node:test";
      import { Invoice, render } from "../src/index.js";

      const sample = () =>
        new Invoice({ date: "2025-03-03", taxPercent: 20 })
          .add({ name: "Desk", price: "120.00" })
          .add({ name: "Pen", price: "1.00", quantity: 20 });

      test("adds up, with discount and tax", () => {
        assert.equal(sample().subtotal(), 13900);
        assert.equal(sample().total(), 16680);
      });

      test("is due on a working day", () => {
        assert.equal(sample().dueDate(), "2025-04-02");
        assert.equal(new Invoice({ date: "2025-03-03", terms: 6 }).dueDate(), "2025-03-10");
      });

      test("renders", () => {
        assert.match(render(sample()), /^1 x Desk +120\.00\n20 x Pen +19\.00\nTax 20% +27\.80\nTotal +166\.80\nDue on/);
      });
  plant:
    src/money.js:
      - { old: 'decimals.padEnd(2, "0")', new: 'decimals.padStart(2, "0")' }
  tests: |
    const { Invoice, parseMoney, formatMoney } = await import("./src/index.js");
    same(new Invoice({ date: "2025-03-03" }).add({ name: "Tape", price: "4.5", quantity: 2 }).total(), 900);
    same(["0.1", "4.05", "19.99", "7", "1,200.3"].map((text) => parseMoney(text)), [10, 405, 1999, 700, 120030]);
    same(formatMoney(405), "4.05");
    raises(RangeError, () => parseMoney("free"));

- name: bug-3
  language: python
  idea: >-
    The form guide seems to be stuck at the start of the season. With
    matches = parse_results("Ash 1-0 Elm\nAsh 2-2 Oak\nFir 3-0 Ash"), form(matches, "Ash", 2) gives "WD" where I expect "DL".
  repository: &league
    README.md: |
      # league

      Works out a league table from a file of results, one on each line, oldest first:

          Ash Town 2-1 Elm

      Print the table with `python3 -m league results.txt`. Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    league/__init__.py: |
      from .fixtures import remaining
      from .form import form, longest_unbeaten
      from .report import table_text
      from .results import Match, parse_results
      from .table import standings

      __all__ = ["Match", "form", "longest_unbeaten", "parse_results", "remaining", "standings", "table_text"]
    league/__main__.py: |
      import argparse
      import sys

      from .report import table_text
      from .results import parse_results
      from .table import standings


      def main():
          parser = argparse.ArgumentParser(prog="league", description="Prints a league table.")
          parser.add_argument("file")
          parser.add_argument("--top", type=int, help="show only this many teams")
          args = parser.parse_args()
          try:
              with open(args.file, encoding="utf-8") as file:
                  matches = parse_results(file.read())
          except (OSError, ValueError) as error:
              sys.exit(f"league: {error}")
          print(table_text(standings(matches)[: args.top]))


      if __name__ == "__main__":
          main()
    league/results.py: |
      """Reads results."""
      import re
      from collections import namedtuple

      LINE = re.compile(r"(.+?)\s+(\d+)-(\d+)\s+(.+)")


      class Match(namedtuple("Match", "home home_goals away_goals away")):
          def involves(self, team):
              return team in (self.home, self.away)

          def goals_of(self, team):
              """What the team scored, and what it let in."""
              if team == self.home:
                  return self.home_goals, self.away_goals
              return self.away_goals, self.home_goals


      def parse_results(text):
          """The matches in a text. Empty lines and lines that begin with # are passed over."""
          matches = []
          for number, line in enumerate(text.splitlines(), start=1):
              line = line.strip()
              if not line or line.startswith("#"):
                  continue
              found = LINE.fullmatch(line)
              if not found:
                  raise ValueError(f"line {number} is not a result: {line}")
              home, home_goals, away_goals, away = found.groups()
              matches.append(Match(home, int(home_goals), int(away_goals), away))
          return matches


      def teams_in(matches):
          return sorted({team for match in matches for team in (match.home, match.away)})
    league/record.py: |
      """How one team has done."""

      POINTS = {"W": 3, "D": 1, "L": 0}


      def outcome(scored, conceded):
          if scored == conceded:
              return "D"
          return "W" if scored > conceded else "L"


      class Record:
          def __init__(self, team):
              self.team = team
              self.played = 0
              self.points = 0
              self.scored = 0
              self.conceded = 0

          def add(self, scored, conceded):
              self.played += 1
              self.points += POINTS[outcome(scored, conceded)]
              self.scored += scored
              self.conceded += conceded

          @property
          def difference(self):
              return self.scored - self.conceded
    league/table.py: |
      from .record import Record
      from .results import teams_in


      def rank(record):
          """By points, then goal difference, then goals scored, then name."""
          return -record.points, -record.difference, -record.scored, record.team


      def standings(matches):
          """The record of each team, best first."""
          records = {team: Record(team) for team in teams_in(matches)}
          for match in matches:
              for team in (match.home, match.away):
                  records[team].add(*match.goals_of(team))
          return sorted(records.values(), key=rank)
    league/form.py: |
      """Runs of results, as the letters W, D and L."""
      from .record import outcome


      def letters(matches, team):
          return "".join(outcome(*match.goals_of(team)) for match in matches if match.involves(team))


      def form(matches, team, count=5):
          """The team's latest results, oldest first."""
          if count < 1:
              raise ValueError("count must be 1 or more")
          return letters(matches, team)[-count:]


      def longest_unbeaten(matches, team):
          """The most matches in a row that the team did not lose."""
          best = run = 0
          for letter in letters(matches, team):
              run = 0 if letter == "L" else run + 1
              best = max(best, run)
          return best
    league/fixtures.py: |
      from itertools import permutations

      from .results import teams_in


      def remaining(matches):
          """The (home, away) pairs still to be played. Every team meets every other at home and away."""
          played = {(match.home, match.away) for match in matches}
          return [pair for pair in permutations(teams_in(matches), 2) if pair not in played]
    league/report.py: |
      def table_text(records):
          """One line for each team: place, name, matches played, goal difference and points."""
          width = max((len(record.team) for record in records), default=0)
          lines = []
          for place, record in enumerate(records, start=1):
              name = record.team.ljust(width)
              lines.append(f"{place:>2}. {name} {record.played:>2} {record.difference:>+3} {record.points:>3}")
          return "\n".join(lines)
    tests/__init__.py: ""
    tests/test_league.py: |
      import unittest

      from league import Match, form, longest_unbeaten, parse_results, remaining, standings, table_text

      MATCHES = parse_results("# May\nAsh Town 2-0 Elm\n\nOak 1-1 Ash Town\nElm 0-0 Oak")


      class LeagueTest(unittest.TestCase):
          def test_reads_results(self):
              self.assertEqual(MATCHES[0], Match("Ash Town", 2, 0, "Elm"))
              with self.assertRaisesRegex(ValueError, "line 2"):
                  parse_results("Ash 1-0 Elm\npostponed")

          def test_ranks_by_points(self):
              table = [(record.team, record.points) for record in standings(MATCHES)]
              self.assertEqual(table, [("Ash Town", 4), ("Oak", 2), ("Elm", 1)])

          def test_prints(self):
              self.assertEqual(table_text(standings(MATCHES[:1])), " 1. Ash Town  1  +2   3\n 2. Elm       1  -2   0")

          def test_form(self):
              self.assertEqual(form(MATCHES, "Elm"), "LD")
              self.assertEqual(longest_unbeaten(MATCHES, "Ash Town"), 2)

          def test_remaining(self):
              self.assertEqual(remaining(MATCHES[:1]), [("Elm", "Ash Town")])
  plant:
    league/form.py:
      - { old: "[-count:]", new: "[:count]" }
  tests: |
    from league import form, longest_unbeaten, parse_results
    matches = parse_results("Ash 1-0 Elm\nAsh 2-2 Oak\nFir 3-0 Ash")
    same([form(matches, "Ash", count) for count in (1, 2, 3, 9)], ["L", "DL", "WDL", "WDL"])
    season = parse_results("\n".join(f"Ash {goals}-1 Elm" for goals in (0, 0, 2, 1, 2, 2, 0)))
    same((form(season, "Ash"), form(season, "Elm", 3), form(season, "Yew")), ("WDWWL", "LLW", ""))
    same(longest_unbeaten(season, "Ash"), 4)

- name: bug-4
  language: python
  idea: |-
    Quantities explode when two recipes use different units for the same thing:

    >>> shopping_list([Recipe("Pilaf", 4, ["1 kg rice"]), Recipe("Pudding", 4, ["500 g rice"])])
    ['500001 kg rice']

    I expected ['1 1/2 kg rice'].
  repository: *pantry
  plant:
    pantry/shopping.py:
      - { old: "convert(item.amount, item.unit, known.unit)", new: "convert(item.amount, known.unit, item.unit)" }
  tests: |
    from pantry import Recipe, convert, shopping_list, still_needed
    of = lambda *lines: [Recipe("A", 1, [line]) for line in lines]
    same(shopping_list(of("1 kg rice", "500 g rice")), ["1 1/2 kg rice"])
    same(shopping_list(of("1 tsp oil", "2 tbsp oil", "10 ml oil", "2 eggs", "1 egg")), ["3 eggs", "9 tsp oil"])
    same(still_needed(of("2 l milk"), ["1 l milk", "250 ml milk"]), ["3/4 l milk"])
    same(convert(2, "kg", "g"), 2000)

- name: bug-5
  language: javascript
  idea: >-
    Some of our invoices fall due on a Sunday, which should never happen. For instance
    `new Invoice({ date: "2025-05-01", terms: 30 }).dueDate()` returns "2025-06-01" instead of "2025-06-02". Please fix.
  repository: *billing
  plant:
    src/dates.js:
      - { old: "while (isWeekend(result))", new: "if (isWeekend(result))" }
  tests: |
    const { Invoice } = await import("./src/index.js");
    const due = (date, terms) => new Invoice({ date, terms }).dueDate();
    same(due("2025-05-01", 30), "2025-06-02");
    same([4, 5, 6, 7, 8].map((terms) => due("2025-03-03", terms)), ["2025-03-07", "2025-03-10", "2025-03-10", "2025-03-10", "2025-03-11"]);
    same(due("2022-12-31", 0), "2023-01-02");

- name: bug-6
  language: python
  idea: |-
    The goal difference in the printed table is wrong once a team has played more than once. My results are

        Ash 0-3 Elm
        Ash 1-0 Elm

    and `python3 -m league results.txt` shows Ash with +1. It scored one and let in three, so that should be -2.
  repository: *league
  plant:
    league/record.py:
      - { old: "self.conceded += conceded", new: "self.conceded = conceded" }
  tests: |
    from league import parse_results, standings
    same(run("-m", "league", scratch("Ash 0-3 Elm\nAsh 1-0 Elm\n")), (0, [" 1. Elm  2  +2   3", " 2. Ash  2  -2   3"]))
    table = standings(parse_results("Ash 4-2 Elm\nOak 1-1 Ash\nElm 5-3 Oak\nAsh 0-1 Oak"))
    same([(r.team, r.points, r.scored, r.conceded, r.difference) for r in table], [("Ash", 4, 5, 4, 1), ("Oak", 4, 5, 6, -1), ("Elm", 3, 7, 7, 0)])

- name: bug-7
  language: javascript
  idea: >-
    We advertise 5% off when you buy ten, but someone who ordered exactly 10 mugs at 2.00 was billed the full 20.00. The
    invoice's total() should have been 1900 cents, not 2000.
  repository: *billing
  plant:
    src/discounts.js:
      - { old: "quantity >= from", new: "quantity > from" }
  tests: |
    const { Invoice } = await import("./src/index.js");
    const total = (quantity) => new Invoice({ date: "2025-03-03" }).add({ name: "Mug", price: "2.00", quantity }).total();
    same([9, 10, 11, 49, 50, 99, 100].map(total), [1800, 1900, 2090, 9310, 9000, 17820, 17000]);

- name: bug-8
  language: python
  idea: >-
    Why do cherries show up twice on my list? shopping_list([Recipe("Pie", 6, ["20 cherries"]), Recipe("Sundae", 1, ["1 cherry"])])
    ought to be ["21 cherries"], but I get a line for each. Eggs and tomatoes are combined just fine.
  repository: *pantry
  plant:
    pantry/names.py:
      - { old: 'word[:-3] + "y"', new: 'word[:-2] + "y"' }
  tests: |
    from pantry import Recipe, shopping_list, still_needed
    of = lambda *lines: [Recipe("A", 1, [line]) for line in lines]
    same(shopping_list(of("20 cherries", "1 cherry")), ["21 cherries"])
    same(shopping_list(of("1 salted anchovy", "3 Salted Anchovies", "2 peaches", "1 peach", "2 eggs", "1 egg")), ["3 eggs", "3 peaches", "4 salted anchovy"])
    same(still_needed(of("5 strawberries", "2 tomatoes"), ["1 strawberry", "1 tomato"]), ["4 strawberries", "1 tomatoes"])

- name: bug-9
  language: javascript
  idea: |-
    Payment plan doesn't add up to the amount owed

    Steps: call instalments(1001, 3)
    Expected: [334, 334, 333]
    Actual: [335, 335, 334]
  repository: *billing
  plant:
    src/instalments.js:
      - { old: "Math.floor(cents / count)", new: "Math.round(cents / count)" }
  tests: |
    const { instalments } = await import("./src/index.js");
    same(instalments(1001, 3), [334, 334, 333]);
    same([instalments(1000, 3), instalments(900, 3), instalments(5, 2), instalments(3, 4), instalments(7, 1)], [[334, 333, 333], [300, 300, 300], [3, 2], [1, 1, 1, 0], [7]]);
    raises(RangeError, () => instalments(5, 0));

- name: bug-10
  language: python
  idea: >-
    Two teams are level on points and on goal difference, and the one with fewer goals is placed higher.
    [r.team for r in standings(parse_results("Ash 1-0 Elm\nOak 3-2 Elm"))] should be ["Oak", "Ash", "Elm"], but Ash comes
    out on top.
  repository: *league
  plant:
    league/table.py:
      - { old: "-record.scored", new: "record.scored" }
  tests: |
    from league import parse_results, standings
    order = lambda text: [record.team for record in standings(parse_results(text))]
    same(order("Ash 1-0 Elm\nOak 3-2 Elm"), ["Oak", "Ash", "Elm"])
    same(order("Yew 0-0 Elm\nOak 2-2 Fir"), ["Fir", "Oak", "Elm", "Yew"])
    same(order("Ash 2-0 Elm\nOak 5-4 Fir"), ["Ash", "Oak", "Fir", "Elm"])

- name: bug-11
  language: javascript
  idea: |-
    Our accountant says that the tax is sometimes a cent short. 20% of 9.99 is 1.998, so 2.00, but

        new Invoice({ date: "2025-03-03", taxPercent: 20 }).add({ name: "Book", price: "9.99" }).tax()

    returns 199 and not 200.
  repository: *billing
  plant:
    src/money.js:
      - { old: "Math.round((cents * percent) / 100)", new: "Math.floor((cents * percent) / 100)" }
  tests: |
    const { Invoice, formatMoney } = await import("./src/index.js");
    const of = (price, taxPercent, quantity) => new Invoice({ date: "2025-03-03", taxPercent }).add({ name: "Book", price, quantity });
    same([of("9.99", 20).tax(), of("9.99", 20).total()], [200, 1199]);
    same([of("10.01", 20), of("10.00", 20), of("3.40", 7), of("3.30", 7), of("5.00", 0)].map((invoice) => invoice.tax()), [200, 200, 24, 23, 0]);
    same([of("0.99", 0, 12).subtotal(), of("0.99", 0, 22).subtotal()], [1129, 2069]);
    same(formatMoney(1199), "11.99");

- name: bug-12
  language: python
  idea: >-
    Ash went three games without losing, but their record vanished when they lost.
    longest_unbeaten(parse_results("Ash 1-0 Elm\nOak 1-1 Ash\nAsh 2-0 Fir\nElm 2-1 Ash"), "Ash") returns 0. It should be 3.
  repository: *league
  plant:
    league/form.py:
      - { old: "best = max(best, run)", new: "best = run" }
  tests: |
    from league import form, longest_unbeaten, parse_results
    same(longest_unbeaten(parse_results("Ash 1-0 Elm\nOak 1-1 Ash\nAsh 2-0 Fir\nElm 2-1 Ash"), "Ash"), 3)
    season = lambda letters: parse_results("\n".join(f"Ash {'LDW'.index(letter)}-1 Elm" for letter in letters))
    same([longest_unbeaten(season(letters), "Ash") for letters in ("WLDWLW", "WLWDDW", "DWLLWL", "LL", "WD", "")], [2, 4, 2, 0, 2, 0])
    same((longest_unbeaten(season("LDWL"), "Elm"), form(season("LDWL"), "Ash")), (2, "LDWL"))

- name: bug-13
  language: python
  idea: |-
    I have just enough eggs at home and the list still mentions them:

    >>> still_needed([Recipe("Omelette", 1, ["3 eggs", "50 g cheese"])], ["3 eggs"])
    ['50 g cheese', '0 eggs']

    Only the cheese should be there.
  repository: *pantry
  plant:
    pantry/shopping.py:
      - { old: "if item.amount > 0:", new: "if item.amount >= 0:" }
  tests: |
    from pantry import Recipe, shopping_list, still_needed
    of = lambda *lines: [Recipe("A", 1, [line]) for line in lines]
    same(still_needed([Recipe("Omelette", 1, ["3 eggs", "50 g cheese"])], ["3 eggs"]), ["50 g cheese"])
    same(still_needed(of("500 g rice", "1/2 kg rice", "1 tbsp oil"), ["1 kg rice", "3 tsp oil"]), [])
    same(still_needed(of("2 eggs", "1 l milk", "10 plums"), ["6 eggs", "750 ml milk"]), ["1/4 l milk", "10 plums"])
    same(shopping_list(of("3 eggs", "1/2 tsp salt")), ["3 eggs", "1/2 tsp salt"])

- name: feature-1
  language: python
  idea: >-
    Please support ounces and pounds. An ounce is "oz", also written "ounce" or "ounces", and counts as 28 g. A pound is
    "lb", also written "lbs", "pound" or "pounds", and is 16 oz. Also give Recipe a method metric(), which returns a new
    recipe with those two units turned into g, and everything else as it was. For example,
    Recipe("Stew", 4, ["2 pounds beef", "1 cup stock"]).metric().lines() is ["896 g beef", "1 cup stock"].
  repository: *pantry
  tests: |
    from pantry import Recipe, convert, parse_ingredient, shopping_list
    stew = Recipe("Stew", 4, ["2 pounds beef", "1 cup stock", "1/2 Ounce salt", "1 kg leeks", "3 eggs"])
    same(stew.metric().lines(), ["896 g beef", "1 cup stock", "14 g salt", "1 kg leeks", "3 eggs"])
    same((stew.lines()[0], stew.metric().title, stew.metric().serves), ("2 lb beef", "Stew", 4))
    same([parse_ingredient(f"1 {word} ham").unit for word in "oz ounces lb lbs pound".split()], ["oz", "oz", "lb", "lb", "lb"])
    same(convert(1, "lb", "oz"), 16)
    same(shopping_list([Recipe("A", 1, ["1 lb ham", "8 oz ham"])]), ["1 1/2 lb ham"])
  solution:
    pantry/units.py:
      - { old: '    "ml": (', new: "    \"oz\": (\"mass\", 28),\n    \"lb\": (\"mass\", 448),\n    \"ml\": (" }
      - {
          old: '"cups": "cup"}',
          new: '"cups": "cup", "ounce": "oz", "ounces": "oz", "lbs": "lb", "pound": "lb", "pounds": "lb"}',
        }
    pantry/recipe.py:
      - { old: "import parse_ingredient\n", new: "import parse_ingredient\nfrom .units import convert\n" }
      - old: "    def lines(self):\n"
        new: |2
              def metric(self):
                  items = [
                      item._replace(amount=convert(item.amount, item.unit, "g"), unit="g") if item.unit in ("oz", "lb") else item
                      for item in self.ingredients
                  ]
                  return Recipe(self.title, self.serves, items)

              def lines(self):

- name: feature-2
  language: javascript
  idea: >-
    We need to record payments. invoice.pay("50.00") takes an amount as text and returns the invoice, and invoice.balance()
    gives the cents that are still owed. A payment of more than the balance throws a RangeError and is not recorded. Once
    something is paid, the rendered invoice has two more rows right after Total, in the same layout: "Paid" with the sum of
    the payments, and "Balance".
  repository: *billing
  tests: |
    const { Invoice, render } = await import("./src/index.js");
    const invoice = new Invoice({ date: "2025-03-03", taxPercent: 20 }).add({ name: "Desk", price: "100.00" });
    same([invoice.balance(), /Paid|Balance/.test(render(invoice))], [12000, false]);
    same([invoice.pay("50.00").pay("0.5").balance(), invoice.total()], [6950, 12000]);
    raises(RangeError, () => invoice.pay("69.51"));
    const row = (label, amount) => label.padEnd(24) + amount.padStart(12);
    same(render(invoice).split("\n").slice(2), [row("Total", "120.00"), row("Paid", "50.50"), row("Balance", "69.50"), "Due on 2025-04-02"]);
    same(invoice.pay("69.50").balance(), 0);
  solution:
    src/invoice.js:
      - { old: "    this.lines = [];\n", new: "    this.lines = [];\n    this.paid = 0;\n" }
      - old: "  dueDate() {\n"
        new: |2
            pay(amount) {
              const cents = parseMoney(amount);
              if (cents > this.balance()) throw new RangeError(`More than is owed: ${amount}`);
              this.paid += cents;
              return this;
            }

            balance() {
              return this.total() - this.paid;
            }

            dueDate() {
    src/render.js:
      - old: "invoice.total()), "
        new: "invoice.total()));\n  if (invoice.paid > 0) rows.push(row(\"Paid\", invoice.paid), row(\"Balance\", invoice.balance()));\n  rows.push("

- name: feature-3
  language: python
  idea: >-
    Add points deductions. standings(matches, deductions={"Ash": 4}) takes that many points from each team named, before
    the teams are ranked; points may go below zero. A team that has played no match raises a ValueError. On the command
    line it is --deduct TEAM=POINTS, which may be given once for each team, as in
    `python3 -m league results.txt --deduct "Ash Town=4"`. There, an unknown team ends the command with an error and no table.
  repository: *league
  tests: |
    from league import parse_results, standings
    text = "Ash Town 2-0 Elm\nOak 1-1 Elm\n"
    points = lambda **options: [(record.team, record.points) for record in standings(parse_results(text), **options)]
    same(points(deductions={"Ash Town": 4}), [("Oak", 1), ("Elm", 1), ("Ash Town", -1)])
    same(points(), [("Ash Town", 3), ("Oak", 1), ("Elm", 1)])
    raises(ValueError, lambda: points(deductions={"Yew": 1}))
    same(run("-m", "league", scratch(text), "--deduct", "Ash Town=4", "--deduct", "Oak=1", "--top", "2"), (0, [" 1. Elm  2  -2   1", " 2. Oak  1  +0   0"]))
    code, lines = run("-m", "league", scratch(text), "--deduct", "Yew=1")
    same((code != 0, any("Elm  " in line for line in lines)), (True, False))
  solution:
    league/table.py:
      - { old: "def standings(matches):", new: "def standings(matches, deductions=None):" }
      - old: "    return sorted("
        new: |2-
              for team, points in (deductions or {}).items():
                  if team not in records:
                      raise ValueError(f"{team} has played no match")
                  records[team].points -= points
              return sorted(
    league/__main__.py:
      - {
          old: "    args = ",
          new: "    parser.add_argument(\"--deduct\", action=\"append\", default=[], metavar=\"TEAM=POINTS\")\n    args = ",
        }
      - old: "    except "
        new: "        pairs = [given.rsplit(\"=\", 1) for given in args.deduct]\n        records = standings(matches, {team: int(points) for team, points in pairs})\n    except "
      - { old: "standings(matches)[", new: "records[" }

- name: feature-4
  language: javascript
  idea: >-
    Our accountant wants CSV. The package should export toCsv(invoice), which gives the header
    name,quantity,price,total and then one row for each line of the invoice: the price of one, and the line's total after
    its discount. Amounts have two decimals and no thousands separator. A name with a comma, a double quote or a line break
    goes in double quotes, with its own quotes doubled. Every row, the last too, ends with "\n".
  repository: *billing
  tests: |
    const { Invoice, formatMoney, toCsv } = await import("./src/index.js");
    const invoice = new Invoice({ date: "2025-03-03", taxPercent: 20 });
    same(toCsv(invoice), "name,quantity,price,total\n");
    invoice.add({ name: "Desk, oak", price: "1,200.5" }).add({ name: "Pen", price: "1.05", quantity: 20 });
    invoice.add({ name: '9" nail', price: "0.07" }).add({ name: "a\nb", price: "3" });
    same(toCsv(invoice), 'name,quantity,price,total\n"Desk, oak",1,1200.50,1200.50\nPen,20,1.05,19.95\n"9"" nail",1,0.07,0.07\n"a\nb",1,3.00,3.00\n');
    same(formatMoney(120050), "1,200.50");
  solution:
    src/index.js:
      - { old: "export { instalments }", new: "export { toCsv } from \"./csv.js\";\nexport { instalments }" }
    src/csv.js: |
      import { lineTotal } from "./discounts.js";

      const amount = (cents) => (cents / 100).toFixed(2);
      const cell = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

      export function toCsv({ lines }) {
        const rows = lines.map((line) => [cell(line.name), line.quantity, amount(line.cents), amount(lineTotal(line))]);
        return ["name,quantity,price,total", ...rows].map((row) => `${row}\n`).join("");
      }
