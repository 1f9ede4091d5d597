# Tasks of two to four files, one of them a command. They are model-written.
- name: rain-gauge
  language: python
  idea: >-
    In Python, write two files. rain.py has a function monthly_totals(lines). Each line is a date and whole millimetres,
    such as "2031-04-09 12". It skips blank lines, and returns a dict from month, such as "2031-04", to total millimetres.
    If a date appears twice, only its last line counts. main.py is run as "python3 main.py FILE". It prints one line for
    each month of that file, earliest first, such as "2031-04: 12 mm". If the file does not exist, it prints nothing on
    standard output and exits with code 2.
  tests: |
    from rain import monthly_totals
    same(monthly_totals([]), {})
    same(monthly_totals(["2031-04-09 12", "", "2031-04-10 3", "2031-04-09 5", "2032-04-09 0"]), {"2031-04": 8, "2032-04": 0})
    log = scratch("2031-11-02 4\n\n2031-02-01 10\n2031-11-03 7\n")
    same(run("main.py", log), (0, ["2031-02: 10 mm", "2031-11: 11 mm"]))
    same(run("main.py", scratch()), (2, []))
  solution:
    rain.py: |
      def monthly_totals(lines):
          totals = {}
          for date, amount in dict(line.split() for line in lines if line.strip()).items():
              totals[date[:7]] = totals.get(date[:7], 0) + int(amount)
          return totals
    main.py: |
      import os, sys
      from rain import monthly_totals

      if not os.path.exists(sys.argv[1]):
          sys.exit(2)
      for month, total in sorted(monthly_totals(open(sys.argv[1])).items()):
          print(f"{month}: {total} mm")

- name: shift-pay
  language: javascript
  idea: >-
    In JavaScript, write three ES modules with named exports. clock.mjs exports toMinutes(text), which turns "HH:MM" (00:00 to
    23:59) into minutes since midnight and throws a RangeError for anything else. shift.mjs exports paidMinutes(start, end),
    which takes two such times. An end earlier than the start is on the next day. A shift longer than 6 hours loses 30
    unpaid minutes. cli.mjs is run as "node cli.mjs 09:00-17:00 22:00-01:15", with any number of shifts, and prints only the total
    paid time, here "10h45", always with two digits for the minutes. If a time is invalid, it prints nothing on standard output and
    exits with code 1.
  tests: |
    const { toMinutes } = await import("./clock.mjs");
    const { paidMinutes } = await import("./shift.mjs");
    same(["00:00", "09:05", "23:59"].map((text) => toMinutes(text)), [0, 545, 1439]);
    for (const text of ["24:00", "10:60", "noon", "10:00x"]) raises(RangeError, () => toMinutes(text));
    same([paidMinutes("08:00", "14:00"), paidMinutes("08:00", "14:01"), paidMinutes("08:00", "08:00")], [360, 331, 0]);
    same(paidMinutes("22:00", "06:00"), 450);
    same(run("cli.mjs", "09:00-17:00", "22:00-01:15"), [0, ["10h45"]]);
    same(run("cli.mjs", "10:00-11:05"), [0, ["1h05"]]);
    same(run("cli.mjs", "10:00-11:00", "10:00-25:00"), [1, []]);
  solution:
    clock.mjs: |
      export function toMinutes(text) {
        const found = /^([01]\d|2[0-3]):([0-5]\d)$/.exec(text);
        if (!found) throw new RangeError(text);
        return found[1] * 60 + Number(found[2]);
      }
    shift.mjs: |
      import { toMinutes } from "./clock.mjs";

      export function paidMinutes(start, end) {
        const minutes = (toMinutes(end) - toMinutes(start) + 1440) % 1440;
        return minutes > 360 ? minutes - 30 : minutes;
      }
    cli.mjs: |
      import { paidMinutes } from "./shift.mjs";

      const total = process.argv.slice(2).reduce((sum, shift) => sum + paidMinutes(...shift.split("-")), 0);
      console.log(`${Math.floor(total / 60)}h${String(total % 60).padStart(2, "0")}`);

- name: postage
  language: python
  idea: >-
    In Python, write three files. weights.py has to_grams(text), which turns "750g" or "1.25kg" into grams, rounded to the nearest
    int, and raises ValueError for any other unit or none. rates.py has price(grams, abroad), which returns cents: 300
    up to 500 grams inclusive, plus 80 for each further 250 grams or part of that, all doubled if abroad. It raises
    ValueError above 5000 grams. main.py is run as "python3 main.py [--abroad] WEIGHT...". It prices each weight as its own
    parcel and prints only the total, such as "Total: 6.80". If a weight is invalid or too heavy, it prints nothing on
    standard output and exits with code 1.
  tests: |
    from weights import to_grams
    from rates import price
    same([to_grams(text) for text in ("750g", "1.25kg", "2kg", "1.001kg")], [750, 1250, 2000, 1001])
    for text in ("12", "3lb", "5mg"):
        raises(ValueError, to_grams, text)
    same([price(grams, False) for grams in (1, 500, 501, 750, 751, 5000)], [300, 300, 380, 380, 460, 1740])
    same(price(600, True), 760)
    raises(ValueError, price, 5001, False)
    same(run("main.py", "100g", "0.6kg"), (0, ["Total: 6.80"]))
    same(run("main.py", "--abroad", "500g"), (0, ["Total: 6.00"]))
    same(run("main.py", "100g", "6kg"), (1, []))
    same(run("main.py", "3lb"), (1, []))
  solution:
    weights.py: |
      import re

      def to_grams(text):
          found = re.fullmatch(r"(\d+(?:\.\d+)?)(k?)g", text)
          if not found:
              raise ValueError(text)
          return round(float(found[1]) * (1000 if found[2] else 1))
    rates.py: |
      import math

      def price(grams, abroad):
          if grams > 5000:
              raise ValueError("too heavy")
          return (300 + 80 * math.ceil(max(0, grams - 500) / 250)) * (2 if abroad else 1)
    main.py: |
      import sys
      from rates import price
      from weights import to_grams

      total = sum(price(to_grams(word), "--abroad" in sys.argv) for word in sys.argv[1:] if word != "--abroad")
      print(f"Total: {total / 100:.2f}")

- name: plant-care
  language: python
  idea: >-
    In Python, write two files. store.py has load(path), which returns the dict in a JSON file, or {} if there is no file, and
    save(path, data). plants.py is run as "python3 plants.py FILE COMMAND ...", and keeps its data in FILE. Days are whole
    numbers. "add NAME EVERY" adds a plant that needs water every EVERY days. "water NAME DAY" records its latest watering.
    "due DAY" prints, one name a line in alphabetical order, the plants never watered or last watered at least EVERY days before
    DAY. Nothing else is printed on standard output. Adding a name twice, or watering an unknown one, changes nothing and exits
    with code 1.
  tests: |
    from store import load, save
    path = scratch()
    same(load(path), {})
    save(path, {"a": [1]})
    same(load(path), {"a": [1]})
    data = scratch()
    plants = lambda line: run("plants.py", data, *line.split())
    same(plants("due 1"), (0, []))
    for line in ("add mint 2", "add fern 10", "add aloe 30", "water fern 0", "water mint 8"):
        same(plants(line), (0, []))
    same(plants("add mint 50"), (1, []))
    same(plants("water rose 3"), (1, []))
    same(plants("due 9"), (0, ["aloe"]))
    same(plants("due 10"), (0, ["aloe", "fern", "mint"]))
  solution:
    store.py: |
      import json, os

      def load(path):
          return json.load(open(path)) if os.path.exists(path) else {}

      def save(path, data):
          with open(path, "w") as file:
              json.dump(data, file)
    plants.py: |
      import sys
      from store import load, save

      path, command, *words = sys.argv[1:]
      plants = load(path)
      if command == "due":
          for name, plant in sorted(plants.items()):
              if "last" not in plant or int(words[0]) - plant["last"] >= plant["every"]:
                  print(name)
      elif (words[0] in plants) == (command == "add"):
          sys.exit(1)
      else:
          plants.setdefault(words[0], {})["every" if command == "add" else "last"] = int(words[1])
          save(path, plants)

- name: lawn-mower
  language: python
  idea: >-
    In Python, write three files. A lawn is text in rows of equal length: "." is grass, "#" a rock, "M" the mower on grass.
    lawn.py has find_mower(text), which returns the tuple (row, column), counted from 0, and raises ValueError unless there is exactly one M.
    mower.py has mow(text, moves), where moves is a string of U, D, L and R. A move into a rock or off the lawn is a bump, and
    the mower stays. The third bump ends the run. It returns the tuple (cut, bumps); cut counts distinct cells visited, the start
    included. main.py is run as "python3 main.py FILE MOVES" and prints only a line such as "cut 3, bumps 1".
  tests: |
    from lawn import find_mower
    from mower import mow
    text = "..#\n.M.\n#.."
    same(find_mower("...\n..M"), (1, 2))
    raises(ValueError, find_mower, "..\n..")
    raises(ValueError, find_mower, "M.\n.M")
    raises(ValueError, find_mower, "MM")
    same(mow(text, ""), (1, 0))
    same(mow(text, "RLRLUL"), (4, 0))
    same(mow(text, "UULL"), (3, 2))
    same(mow(text, "URUULDD"), (2, 3))
    same(run("main.py", scratch(text + "\n"), "DDR"), (0, ["cut 3, bumps 1"]))
  solution:
    lawn.py: |
      def find_mower(text):
          if text.count("M") != 1:
              raise ValueError("expected one mower")
          return next((row, line.index("M")) for row, line in enumerate(text.splitlines()) if "M" in line)
    mower.py: |
      from lawn import find_mower

      STEPS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}

      def mow(text, moves):
          grass = {(r, c) for r, line in enumerate(text.splitlines()) for c, cell in enumerate(line) if cell != "#"}
          at = find_mower(text)
          cut, bumps = {at}, 0
          for move in moves:
              to = (at[0] + STEPS[move][0], at[1] + STEPS[move][1])
              if to in grass:
                  at = to
                  cut.add(at)
              else:
                  bumps += 1
                  if bumps == 3:
                      break
          return len(cut), bumps
    main.py: |
      import sys
      from mower import mow

      print("cut %d, bumps %d" % mow(open(sys.argv[1]).read(), sys.argv[2]))

- name: market-list
  language: javascript
  idea: >-
    In JavaScript, write two ES modules. items.mjs has the named export parseItem(line). A line is a number, an optional unit (g, kg,
    ml or l) and a name, separated by spaces, such as "1.5 kg Plain flour" or "3 eggs". It returns { name, amount, unit }, with the name in
    lower case, kg and l converted to g and ml, and unit "" if there is none. cli.mjs is run as "node cli.mjs FILE...". It reads
    all files, skips blank lines, adds up items of the same name and unit, and prints one line for each, sorted by name and then unit, such as
    "plain flour: 1500 g" or "eggs: 3".
  tests: |
    const { parseItem } = await import("./items.mjs");
    same(parseItem("1.5 kg Plain flour"), { name: "plain flour", amount: 1500, unit: "g" });
    same(parseItem("3 large lemons"), { name: "large lemons", amount: 3, unit: "" });
    same(parseItem("2 grapes"), { name: "grapes", amount: 2, unit: "" });
    same(parseItem("0.25 l milk"), { name: "milk", amount: 250, unit: "ml" });
    const files = [scratch("1 l Milk\n\n2 eggs\n50 ml honey\n"), scratch("200 ml milk\n20 g honey\n1 Eggs\n")];
    same(run("cli.mjs", ...files), [0, ["eggs: 3", "honey: 20 g", "honey: 50 ml", "milk: 1200 ml"]]);
  solution:
    items.mjs: |
      export function parseItem(line) {
        const [, number, unit = "", name] = /^(\S+) +(?:(g|kg|ml|l) +)?(.+)$/.exec(line.trim());
        const small = { kg: "g", l: "ml" }[unit];
        return { name: name.toLowerCase(), amount: number * (small ? 1000 : 1), unit: small ?? unit };
      }
    cli.mjs: |
      import { readFileSync } from "node:fs";
      import { parseItem } from "./items.mjs";

      const lines = process.argv.slice(2).flatMap((file) => readFileSync(file, "utf8").split("\n"));
      const items = [];
      for (const item of lines.filter((line) => line.trim()).map(parseItem)) {
        const known = items.find(({ name, unit }) => name === item.name && unit === item.unit);
        if (known) known.amount += item.amount;
        else items.push(item);
      }
      items.sort((a, b) => a.name.localeCompare(b.name) || a.unit.localeCompare(b.unit));
      for (const { name, amount, unit } of items) console.log(`${name}: ${amount} ${unit}`.trim());

- name: quiz-night
  language: python
  idea: >-
    In Python, write four files. sheet.py has parse_line(line), which turns "Red Owls: 7 4* 9" into ("Red Owls", [7, 8, 9]): a
    star doubles that round. More than one star raises ValueError. scoring.py has total(rounds): their sum, without one lowest
    round if there are four or more. ranking.py has rank(totals), which takes a dict from team to total and returns a list
    of tuples (place, team, total), highest first. Tied teams are in alphabetical order and share a place, as in 1, 1, 3.
    main.py is run as "python3 main.py FILE", with one team a line, and prints the ranking in lines such as
    "1. Red Owls (24)".
  tests: |
    from sheet import parse_line
    from scoring import total
    from ranking import rank
    same(parse_line("Red Owls: 7 4* 9"), ("Red Owls", [7, 8, 9]))
    same(parse_line("Elks: 10"), ("Elks", [10]))
    raises(ValueError, parse_line, "Elks: 1* 2*")
    same([total([7, 8, 9]), total([2, 5, 2, 6]), total([])], [24, 13, 0])
    same(rank({"b": 5, "d": 1, "a": 5, "c": 9}), [(1, "c", 9), (2, "a", 5), (2, "b", 5), (4, "d", 1)])
    sheet = scratch("Red Owls: 7 4* 9\nBats: 1 2\nElks: 8 8 3* 8\n")
    same(run("main.py", sheet), (0, ["1. Elks (24)", "1. Red Owls (24)", "3. Bats (3)"]))
  solution:
    sheet.py: |
      def parse_line(line):
          team, rounds = line.split(":")
          if rounds.count("*") > 1:
              raise ValueError("one star at most")
          return team, [int(word.rstrip("*")) * (2 if "*" in word else 1) for word in rounds.split()]
    scoring.py: |
      def total(rounds):
          return sum(rounds) - (min(rounds) if len(rounds) >= 4 else 0)
    ranking.py: |
      def rank(totals):
          return sorted((1 + sum(other > own for other in totals.values()), team, own) for team, own in totals.items())
    main.py: |
      import sys
      from ranking import rank
      from scoring import total
      from sheet import parse_line

      for row in rank({team: total(rounds) for team, rounds in map(parse_line, open(sys.argv[1]))}):
          print("%d. %s (%d)" % row)
