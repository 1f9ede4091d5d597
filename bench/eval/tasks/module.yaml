# Tasks of one file, with a few rules that interact. They are model-written.
- name: stamp-card
  language: python
  idea: >-
    In Python, write card.py with a class StampCard, made with no arguments. Its attribute stamps starts at 0. Its method
    buy(price, day) takes a price in cents and a day number, and returns what the customer pays. First, if more than 30 days
    have passed since the previous buy, stamps goes back to 0. Then, if there are 5 or more stamps, 5 are spent to take up to
    400 off the price, never below 0, and this buy earns no stamp. Otherwise the customer pays the full price and earns one
    stamp, or two if the price is 1000 or more.
  tests: |
    from card import StampCard
    card = StampCard()
    same(card.stamps, 0)
    same([card.buy(300, day) for day in range(100, 106)], [300] * 5 + [0])
    same(card.stamps, 0)
    same([card.buy(1000, 106) for _ in range(3)], [1000] * 3)
    same(card.stamps, 6)
    same(card.buy(1200, 136), 800)
    same(card.stamps, 1)
    card.buy(1000, 160), card.buy(1000, 161)
    same(card.stamps, 5)
    same(card.buy(999, 192), 999)
    same(card.stamps, 1)
  solution:
    card.py: |
      class StampCard:
          def __init__(self):
              self.stamps, self.last = 0, None

          def buy(self, price, day):
              if self.last is not None and day - self.last > 30:
                  self.stamps = 0
              self.last = day
              if self.stamps >= 5:
                  self.stamps -= 5
                  return max(0, price - 400)
              self.stamps += 2 if price >= 1000 else 1
              return price

- name: parcel-lockers
  language: python
  idea: >-
    In Python, write lockers.py with a class LockerBank(sizes). sizes is a list of "S", "M" and "L" (small to large), one
    for each locker; lockers are numbered from 1. store(parcel, size) puts the parcel, a string, in the smallest free locker
    that is at least that size, taking the lowest number on a tie, and returns the number, or None if none fits. It raises
    ValueError if that parcel is already stored. collect(parcel) frees the parcel's locker and returns its number, or raises
    KeyError if it is not stored. free() returns a dict of the count of free lockers, always with the keys "S", "M" and "L".
  tests: |
    from lockers import LockerBank
    bank = LockerBank(["L", "M", "S", "M"])
    same(bank.free(), {"S": 1, "M": 2, "L": 1})
    same([bank.store("a", "S"), bank.store("b", "S"), bank.store("c", "L")], [3, 2, 1])
    same(bank.store("d", "L"), None)
    raises(ValueError, bank.store, "a", "S")
    raises(KeyError, bank.collect, "d")
    same(bank.free(), {"S": 0, "M": 1, "L": 0})
    same(bank.collect("c"), 1)
    raises(KeyError, bank.collect, "c")
    same([bank.store("c", "M"), bank.store("d", "M"), bank.store("e", "S")], [4, 1, None])
    same(LockerBank([]).free(), {"S": 0, "M": 0, "L": 0})
  solution:
    lockers.py: |
      class LockerBank:
          def __init__(self, sizes):
              self.sizes, self.held = list(sizes), {}

          def _empty(self):
              return [("SML".index(s), n) for n, s in enumerate(self.sizes, 1) if n not in self.held.values()]

          def store(self, parcel, size):
              if parcel in self.held:
                  raise ValueError(parcel)
              fits = [locker for locker in self._empty() if locker[0] >= "SML".index(size)]
              if fits:
                  self.held[parcel] = min(fits)[1]
              return self.held.get(parcel)

          def collect(self, parcel):
              return self.held.pop(parcel)

          def free(self):
              return {size: sum(rank == at for rank, _ in self._empty()) for at, size in enumerate("SML")}

- name: ferry-queue
  language: javascript
  idea: >-
    In JavaScript, write the ES module ferry.mjs, which exports a class named Ferry. new Ferry(deck) takes the deck's length.
    arrive(id, length, urgent = false) queues a vehicle, and throws a RangeError if it is longer than the deck. sail() loads
    an empty deck and returns an array of the ids loaded, in loading order. It considers urgent vehicles first, then the
    others, each group in order of arrival. A vehicle that does not fit in the space left is skipped and stays queued; later
    ones may still load. A vehicle skipped by two sailings becomes urgent. waiting() returns an array of the queued ids in
    order of arrival.
  tests: |
    const { Ferry } = await import("./ferry.mjs");
    const ferry = new Ferry(10);
    same(ferry.sail(), []);
    raises(RangeError, () => ferry.arrive("ship", 11));
    ferry.arrive("a", 6);
    ferry.arrive("b", 10);
    ferry.arrive("c", 1);
    ferry.arrive("d", 3, true);
    same(ferry.waiting(), ["a", "b", "c", "d"]);
    same(ferry.sail(), ["d", "a", "c"]);
    ferry.arrive("e", 2, true);
    same(ferry.sail(), ["e"]);
    ferry.arrive("f", 2);
    ferry.arrive("g", 2, true);
    same(ferry.sail(), ["b"]);
    same(ferry.waiting(), ["f", "g"]);
    same(ferry.sail(), ["g", "f"]);
    same(ferry.waiting(), []);
  solution:
    ferry.mjs: |
      export class Ferry {
        #queue = [];
        constructor(deck) {
          this.deck = deck;
        }
        arrive(id, length, urgent = false) {
          if (length > this.deck) throw new RangeError("too long");
          this.#queue.push({ id, length, urgent, skipped: 0 });
        }
        sail() {
          let space = this.deck;
          const loaded = [];
          for (const vehicle of this.#queue.toSorted((a, b) => b.urgent - a.urgent)) {
            if (vehicle.length <= space) {
              space -= vehicle.length;
              loaded.push(vehicle);
            } else if (++vehicle.skipped === 2) vehicle.urgent = true;
          }
          this.#queue = this.#queue.filter((vehicle) => !loaded.includes(vehicle));
          return loaded.map(({ id }) => id);
        }
        waiting() {
          return this.#queue.map(({ id }) => id);
        }
      }

- name: tool-shed
  language: python
  idea: >-
    In Python, write shed.py with a class Shed(tools), which lends each tool in a list of names. request(person, tool)
    returns "lent" if the tool is free and the person holds fewer than 2 tools, "limit" if it is free but they hold 2, and
    "queued" if it is out, adding them to its queue. It raises ValueError if they already hold or await it.
    give_back(tool) passes the tool to the first queued person who holds fewer than 2, removes only that person from the queue, and
    returns their name; if there is none, it frees the tool, empties its queue and returns None. held_by(person) returns a
    sorted list of their tools.
  tests: |
    from shed import Shed
    shed = Shed(["saw", "axe", "hoe", "awl"])
    same([shed.request("ann", t) for t in ("saw", "axe", "hoe")], ["lent", "lent", "limit"])
    same(shed.held_by("ann"), ["axe", "saw"])
    same(shed.held_by("nobody"), [])
    same([shed.request(p, "hoe") for p in ("bo", "ann", "cy")], ["lent", "queued", "queued"])
    raises(ValueError, shed.request, "bo", "hoe")
    raises(ValueError, shed.request, "cy", "hoe")
    same(shed.give_back("hoe"), "cy")
    same(shed.held_by("bo"), [])
    same(shed.give_back("saw"), None)
    same(shed.give_back("hoe"), "ann")
    same(shed.held_by("ann"), ["axe", "hoe"])
    same([shed.request("bo", "awl"), shed.request("ann", "awl")], ["lent", "queued"])
    same(shed.give_back("awl"), None)
    same([shed.request("cy", "awl"), shed.request("ann", "awl")], ["lent", "queued"])
  solution:
    shed.py: |
      class Shed:
          def __init__(self, tools):
              self.holder = dict.fromkeys(tools)
              self.queue = {tool: [] for tool in tools}

          def held_by(self, person):
              return sorted(tool for tool, holder in self.holder.items() if holder == person)

          def request(self, person, tool):
              if self.holder[tool] == person or person in self.queue[tool]:
                  raise ValueError(tool)
              if self.holder[tool] is not None:
                  self.queue[tool].append(person)
                  return "queued"
              if len(self.held_by(person)) >= 2:
                  return "limit"
              self.holder[tool] = person
              return "lent"

          def give_back(self, tool):
              person = next((p for p in self.queue[tool] if len(self.held_by(p)) < 2), None)
              self.holder[tool] = person
              self.queue[tool] = [p for p in self.queue[tool] if person is not None and p != person]
              return person

- name: club-ladder
  language: javascript
  idea: >-
    In JavaScript, write the ES module ladder.mjs, which exports a class named Ladder. new Ladder(names) takes an array of
    players, best first, and never changes that array. standings() returns a new array of the current order.
    play(challenger, defender, winner) records a match. It throws an Error, changing nothing, unless both players are on the
    ladder, the defender is one or two places above the challenger, and the winner is one of the two. A challenger who wins
    takes the defender's place, and the defender and anyone between move down one. undo() takes back the latest match not yet undone,
    even one that moved nobody, and returns true, or returns false if there is none.
  tests: |
    const { Ladder } = await import("./ladder.mjs");
    const names = ["a", "b", "c", "d"];
    const ladder = new Ladder(names);
    const order = () => ladder.standings().join("");
    for (const match of ["dad", "aba", "bbb", "bac", "xax", "axa"]) raises(Error, () => ladder.play(...match));
    same(ladder.undo(), false);
    ladder.play("d", "b", "d");
    same(order(), "adbc");
    same(names, ["a", "b", "c", "d"]);
    ladder.play("d", "a", "d");
    ladder.play("c", "b", "b");
    ladder.standings().pop();
    same(order(), "dabc");
    same([1, 2, 3, 4].map(() => [ladder.undo(), order()]), [[true, "dabc"], [true, "adbc"], [true, "abcd"], [false, "abcd"]]);
  solution:
    ladder.mjs: |
      export class Ladder {
        #orders;
        constructor(names) {
          this.#orders = [[...names]];
        }
        standings() {
          return [...this.#orders.at(-1)];
        }
        play(challenger, defender, winner) {
          const order = this.standings();
          const [from, to] = [order.indexOf(challenger), order.indexOf(defender)];
          if (to < 0 || ![1, 2].includes(from - to) || ![challenger, defender].includes(winner)) throw new Error("refused");
          if (winner === challenger) order.splice(to, 0, ...order.splice(from, 1));
          this.#orders.push(order);
        }
        undo() {
          return this.#orders.length > 1 && Boolean(this.#orders.pop());
        }
      }

- name: knitting-rows
  language: python
  idea: >-
    In Python, write knit.py. A row is words separated by spaces. The stitches are k, p, inc and dec; a stitch may end with a
    count, so k3 is three k. Words in square brackets, followed by x and a count, repeat, as in "[k2 p]x2"; brackets never
    nest. expand(row) returns the list of single stitches, and raises ValueError for an unknown stitch. k and p each use 1
    loop and make 1, inc uses 1 and makes 2, dec uses 2 and makes 1. loops_after(start, rows) works a list of rows from start
    loops and returns the final number. It raises ValueError if a row does not use exactly the loops there are.
  tests: |
    from knit import expand, loops_after
    same(expand("k3 p"), ["k", "k", "k", "p"])
    same(expand("inc [k2 p]x2 dec2"), ["inc", "k", "k", "p", "k", "k", "p", "dec", "dec"])
    same(expand("[k]x10 [p inc]x1 p12"), ["k"] * 10 + ["p", "inc"] + ["p"] * 12)
    raises(ValueError, expand, "k2 yo")
    raises(ValueError, expand, "[k q2]x2")
    same(loops_after(4, []), 4)
    same(loops_after(4, ["[k inc]x2", "p6", "dec k2 inc2", "dec3 k"]), 4)
    same(loops_after(2, ["inc2"]), 4)
    raises(ValueError, loops_after, 4, ["k3"])
    raises(ValueError, loops_after, 4, ["dec2", "k4"])
  solution:
    knit.py: |
      import re

      LOOPS = {"k": (1, 1), "p": (1, 1), "inc": (1, 2), "dec": (2, 1)}

      def expand(row):
          stitches = []
          for word in re.sub(r"\[(.*?)\]x(\d+)", lambda m: f"{m[1]} " * int(m[2]), row).split():
              found = re.fullmatch(r"(k|p|inc|dec)(\d*)", word)
              if not found:
                  raise ValueError(word)
              stitches += [found[1]] * int(found[2] or 1)
          return stitches

      def loops_after(start, rows):
          for stitches in map(expand, rows):
              if sum(LOOPS[stitch][0] for stitch in stitches) != start:
                  raise ValueError("wrong number of loops")
              start = sum(LOOPS[stitch][1] for stitch in stitches)
          return start

- name: pantry-batches
  language: javascript
  idea: >-
    In JavaScript, write the ES module pantry.mjs, which exports a class named Pantry, made with no arguments.
    add(item, amount, lastDay) stores a batch that is good up to and including the day number lastDay. stock(item, day)
    returns the amount that is good on that day, 0 for an unknown item. take(item, amount, day) uses up good batches, the
    soonest to expire first, and returns true; if too little is good, it takes nothing and returns false. clearOut(day)
    removes every batch that is no longer good on that day, and returns a plain object from item to the amount thrown away,
    without items of which nothing was thrown away.
  tests: |
    const { Pantry } = await import("./pantry.mjs");
    const pantry = new Pantry();
    same([pantry.stock("egg", 1), pantry.take("egg", 1, 1)], [0, false]);
    pantry.add("egg", 6, 20);
    pantry.add("egg", 4, 9);
    pantry.add("egg", 2, 3);
    pantry.add("jam", 1, 5);
    same([3, 4, 9, 10].map((day) => pantry.stock("egg", day)), [12, 10, 10, 6]);
    same([pantry.take("egg", 11, 4), pantry.stock("egg", 4)], [false, 10]);
    same([pantry.take("egg", 5, 4), pantry.stock("egg", 10), pantry.take("jam", 1, 5)], [true, 5, true]);
    same({ ...pantry.clearOut(3) }, {});
    same({ ...pantry.clearOut(10) }, { egg: 2 });
    same(pantry.stock("egg", 1), 5);
  solution:
    pantry.mjs: |
      export class Pantry {
        #batches = [];
        #good(item, day) {
          return this.#batches.filter((batch) => batch.item === item && batch.lastDay >= day);
        }
        add(item, amount, lastDay) {
          this.#batches.push({ item, amount, lastDay });
        }
        stock(item, day) {
          return this.#good(item, day).reduce((sum, batch) => sum + batch.amount, 0);
        }
        take(item, amount, day) {
          if (this.stock(item, day) < amount) return false;
          for (const batch of this.#good(item, day).sort((a, b) => a.lastDay - b.lastDay)) {
            const used = Math.min(amount, batch.amount);
            batch.amount -= used;
            amount -= used;
          }
          return true;
        }
        clearOut(day) {
          const waste = {};
          for (const { item, amount, lastDay } of this.#batches)
            if (lastDay < day && amount > 0) waste[item] = (waste[item] ?? 0) + amount;
          this.#batches = this.#batches.filter((batch) => batch.lastDay >= day);
          return waste;
        }
      }
