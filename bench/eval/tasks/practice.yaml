# Bugs in three more small repositories. They have been used for tuning, so report no score on them.
# They are model-written; ../cases.ts has the format.
# Each repository is written out once, without a bug, and each task plants its own.
- name: bug-14
  language: python
  idea: |-
    I worked one morning and got credited for most of the day. My log has the single line

        2025-03-04 9am-12:30pm acme

    and `python3 -m timesheet hours.txt` prints 15:30 for acme. That's three and a half hours, so 3:30.
  repository: &timesheet
    README.md: |
      # timesheet

      Adds up working hours. A log has one entry on each line, in any order: the day, the times, the project and an
      optional note.

          2025-03-03 09:00-12:30 acme fixed the login page
          2025-03-03 2pm-5:15pm globex

      Print the totals with `python3 -m timesheet hours.txt`. Add `--by week` for weekly totals, or `--check` to list
      entries that overlap. Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    timesheet/__init__.py: |
      from .clock import format_duration, parse_time
      from .entries import Entry, parse_log
      from .overlaps import overlaps
      from .totals import by_project, by_week

      __all__ = ["Entry", "by_project", "by_week", "format_duration", "overlaps", "parse_log", "parse_time"]
    timesheet/__main__.py: |
      import argparse
      import sys

      from .clock import format_duration
      from .entries import parse_log
      from .overlaps import overlaps
      from .totals import by_project, by_week

      GROUPS = {"project": by_project, "week": by_week}


      def main():
          parser = argparse.ArgumentParser(prog="timesheet", description="Adds up working hours.")
          parser.add_argument("file")
          parser.add_argument("--by", choices=GROUPS, default="project")
          parser.add_argument("--check", action="store_true", help="list the entries that overlap")
          args = parser.parse_args()
          try:
              with open(args.file, encoding="utf-8") as file:
                  entries = parse_log(file.read())
          except (OSError, ValueError) as error:
              sys.exit(f"timesheet: {error}")
          if args.check:
              pairs = overlaps(entries)
              for first, second in pairs:
                  print(f"{second.day}: {first.project} overlaps {second.project}")
              sys.exit(1 if pairs else 0)
          for label, minutes in GROUPS[args.by](entries).items():
              print(label, format_duration(minutes))


      if __name__ == "__main__":
          main()
    timesheet/clock.py: |
      """Times of day, as minutes after midnight."""
      import re

      DAY = 24 * 60
      TIME = re.compile(r"(\d{1,2})(?::([0-5]\d))?(am|pm)?")


      def parse_time(text):
          """Reads a time such as "14:30", "9am" or "2:30pm"."""
          match = TIME.fullmatch(text.lower())
          if not match:
              raise ValueError(f"not a time: {text}")
          hours, minutes, half = int(match[1]), int(match[2] or 0), match[3]
          if hours > (12 if half else 23):
              raise ValueError(f"not a time: {text}")
          if half:
              hours = hours % 12 + (12 if half == "pm" else 0)
          return hours * 60 + minutes


      def minutes_between(start, end):
          """An end before the start is on the next day."""
          return (end - start) % DAY


      def format_duration(minutes):
          hours, rest = divmod(minutes, 60)
          return f"{hours}:{rest:02}"
    timesheet/entries.py: |
      """Reads a log."""
      from collections import namedtuple
      from datetime import date

      from .clock import DAY, minutes_between, parse_time


      class Entry(namedtuple("Entry", "day start minutes project note")):
          @property
          def begins(self):
              """In minutes, on one scale for all days."""
              return self.day.toordinal() * DAY + self.start

          @property
          def ends(self):
              return self.begins + self.minutes


      def parse_entry(line):
          day, times, project, *note = line.split()
          start, end = map(parse_time, times.split("-"))
          return Entry(date.fromisoformat(day), start, minutes_between(start, end), project.lower(), " ".join(note))


      def parse_log(text):
          """The entries in a text. Empty lines and lines that begin with # are skipped."""
          entries = []
          for number, line in enumerate(text.splitlines(), start=1):
              if not line.strip() or line.lstrip().startswith("#"):
                  continue
              try:
                  entries.append(parse_entry(line))
              except ValueError as error:
                  raise ValueError(f"line {number}: {error}") from None
          return entries
    timesheet/totals.py: |
      """Total minutes, sorted by label. An entry counts for the day on which it begins."""
      from collections import Counter


      def week_label(day):
          """The ISO week, such as "2025-W09"."""
          iso = day.isocalendar()
          return f"{iso.year}-W{iso.week:02}"


      def add_up(entries, label_of):
          totals = Counter()
          for entry in entries:
              totals[label_of(entry)] += entry.minutes
          return dict(sorted(totals.items()))


      def by_project(entries):
          return add_up(entries, lambda entry: entry.project)


      def by_week(entries):
          return add_up(entries, lambda entry: week_label(entry.day))
    timesheet/overlaps.py: |
      """Finds time that was logged twice."""


      def overlaps(entries):
          """The (earlier, later) pairs of entries that share some time. One may begin just as another ends."""
          pairs = []
          running = []
          for entry in sorted(entries, key=lambda each: each.begins):
              running = [other for other in running if other.ends > entry.begins]
              pairs.extend((other, entry) for other in running)
              running.append(entry)
          return pairs
    tests/__init__.py: ""
    tests/test_timesheet.py: |
      import unittest

      from timesheet import by_project, by_week, format_duration, overlaps, parse_log, parse_time

      LOG = parse_log("""
      # March
      2025-03-03 09:00-12:30 Acme fixed the login page
      2025-03-03 2pm-5:15pm globex
      2025-03-10 22:00-01:00 acme release
      """)


      class TimesheetTest(unittest.TestCase):
          def test_reads_times(self):
              self.assertEqual([parse_time(text) for text in ("14:30", "9am", "2:30PM")], [870, 540, 870])
              self.assertEqual(format_duration(485), "8:05")

          def test_reads_a_log(self):
              self.assertEqual((LOG[0].project, LOG[0].note), ("acme", "fixed the login page"))
              with self.assertRaisesRegex(ValueError, "line 2"):
                  parse_log("2025-03-03 9-10 acme\n2025-03-03 9-25 acme")

          def test_adds_up(self):
              self.assertEqual(by_project(LOG), {"acme": 390, "globex": 195})
              self.assertEqual(by_week(LOG), {"2025-W10": 405, "2025-W11": 180})

          def test_finds_overlaps(self):
              self.assertEqual(overlaps(LOG), [])
              first, second = parse_log("2025-03-03 9-11 acme\n2025-03-03 10-13 globex")
              self.assertEqual(overlaps([first, second]), [(first, second)])
  plant:
    timesheet/clock.py:
      - { old: "hours = hours % 12 + (", new: "hours = hours + (" }
  tests: |
    from timesheet import by_project, parse_log, parse_time
    same(run("-m", "timesheet", scratch("2025-03-04 9am-12:30pm acme\n")), (0, ["acme 3:30"]))
    same([parse_time(text) for text in "12pm 12:45pm 12am 12:10am 1pm 11:59pm 11am 12:00".split()], [720, 765, 0, 10, 780, 1439, 660, 720])
    same(by_project(parse_log("2025-03-04 12pm-1pm a\n2025-03-04 10pm-12am b\n2025-03-05 8am-4pm c")), {"a": 60, "b": 120, "c": 480})
    raises(ValueError, parse_time, "13pm")

- name: bug-15
  language: javascript
  idea: |-
    Bits of markup end up in the transcript.

        transcript([{ start: 0, end: 900, text: "<i>Who is there?</i>" }])

    returns "Who is there?</i>". It should be just "Who is there?".
  repository: &subtitles
    README.md: |
      # subtitles

      Reads, edits and writes SRT subtitles. A cue is `{ start, end, text }`, with times in milliseconds.

          node src/cli.js film.srt [--shift=SECONDS] [--join] [--width=COLUMNS] [--transcript]

      The result goes to standard output. Run the tests with `npm test`.
    package.json: |
      {
        "name": "subtitles",
        "version": "1.0.0",
        "type": "module",
        "main": "src/index.js",
        "scripts": { "test": "node --test" }
      }
    src/index.js: |
      export { joinRepeats, rewrap, shift, transcript } from "./edit.js";
      export { formatSrt, parseSrt } from "./srt.js";
      export { formatTime, parseTime } from "./time.js";
    src/time.js: |
      /** Text such as "00:01:02,500" as milliseconds. */
      export function parseTime(text) {
        const match = /^(\d{2}):([0-5]\d):([0-5]\d)[,.](\d{3})$/.exec(text.trim());
        if (!match) throw new RangeError(`Not a time: ${text}`);
        const [hours, minutes, seconds, ms] = match.slice(1).map(Number);
        return ((hours * 60 + minutes) * 60 + seconds) * 1000 + ms;
      }

      export function formatTime(ms) {
        const seconds = Math.floor(ms / 1000);
        const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
        return `${parts.map((part) => String(part).padStart(2, "0")).join(":")},${String(ms % 1000).padStart(3, "0")}`;
      }

      /** Seconds, as typed on the command line, in milliseconds. */
      export function parseOffset(text) {
        const seconds = Number.parseFloat(text);
        if (Number.isNaN(seconds)) throw new RangeError(`Not a number of seconds: ${text}`);
        return Math.round(seconds * 1000);
      }
    src/srt.js: |
      import { formatTime, parseTime } from "./time.js";

      function parseCue(block) {
        const [, times = "", ...lines] = block.split("\n");
        const [start, end = ""] = times.split("-->");
        return { start: parseTime(start), end: parseTime(end), text: lines.join("\n") };
      }

      export function parseSrt(text) {
        const blocks = text.replaceAll("\r\n", "\n").trim().split(/\n{2,}/);
        return blocks.filter(Boolean).map(parseCue);
      }

      /** The cues are numbered again from 1. */
      export function formatSrt(cues) {
        return cues
          .map(({ start, end, text }, index) => `${index + 1}\n${formatTime(start)} --> ${formatTime(end)}\n${text}\n`)
          .join("\n");
      }
    src/text.js: |
      const tag = /<\/?[a-z][^>]*>/gi;

      export function words(text) {
        return text.split(/\s+/).filter(Boolean);
      }

      /** The words on one line, without formatting. */
      export function plain(text) {
        return words(text.replace(tag, "")).join(" ");
      }

      /** Fills lines of at most `width` characters. A word that is longer than that gets a line of its own. */
      export function wrap(text, width) {
        const lines = [];
        for (const word of words(text)) {
          const line = lines.at(-1);
          if (line && line.length + 1 + word.length <= width) lines[lines.length - 1] = `${line} ${word}`;
          else lines.push(word);
        }
        return lines.join("\n");
      }
    src/edit.js: |
      import { plain, wrap } from "./text.js";

      /** Moves all cues. What would come before time 0 is cut off. */
      export function shift(cues, ms) {
        return cues
          .map((cue) => ({ ...cue, start: Math.max(0, cue.start + ms), end: cue.end + ms }))
          .filter((cue) => cue.end > 0);
      }

      /** Makes one cue of neighbours that say the same, if the pause between them is at most `maxGap`. */
      export function joinRepeats(cues, maxGap = 500) {
        const result = [];
        for (const cue of cues) {
          const last = result.at(-1);
          const repeats = last && plain(last.text) === plain(cue.text);
          if (repeats && cue.start - last.end <= maxGap) last.end = Math.max(last.end, cue.end);
          else result.push({ ...cue });
        }
        return result;
      }

      export function rewrap(cues, width) {
        if (!Number.isInteger(width) || width < 1) throw new RangeError(`Not a width: ${width}`);
        return cues.map((cue) => ({ ...cue, text: wrap(cue.text, width) }));
      }

      /** What is said, with one line for each cue. */
      export function transcript(cues) {
        return cues.map((cue) => plain(cue.text)).join("\n");
      }
    src/cli.js: |
      import { readFileSync } from "node:fs";
      import { parseArgs } from "node:util";
      import { joinRepeats, rewrap, shift, transcript } from "./edit.js";
      import { formatSrt, parseSrt } from "./srt.js";
      import { parseOffset } from "./time.js";

      const options = {
        shift: { type: "string" },
        join: { type: "boolean" },
        width: { type: "string" },
        transcript: { type: "boolean" },
      };

      try {
        const { values, positionals } = parseArgs({ options, allowPositionals: true });
        if (positionals.length !== 1) throw new Error("Name one SRT file.");
        let cues = parseSrt(readFileSync(positionals[0], "utf8"));
        if (values.shift) cues = shift(cues, parseOffset(values.shift));
        if (values.join) cues = joinRepeats(cues);
        if (values.width) cues = rewrap(cues, Number(values.width));
        process.stdout.write(values.transcript ? `${transcript(cues)}\n` : formatSrt(cues));
      } catch (error) {
        console.error(`subtitles: ${error.message}`);
        process.exitCode = 1;
      }
    test/srt.test.js: |
      import assert from "node:assert/strict";
      import { test } from "node:test";
      import { formatSrt, formatTime, parseSrt, parseTime } from "../src/index.js";

      test("reads and writes times", () => {
        assert.equal(parseTime("01:02:03,040"), 3723040);
        assert.equal(formatTime(3723040), "01:02:03,040");
        assert.throws(() => parseTime("soon"), RangeError);
      });

      test("reads and writes a file", () => {
        const text = "1\n00:00:01,000 --> 00:00:02,500\nHello.\n\n2\n00:00:03,000 --> 00:00:04,000\nTwo\nlines.\n";
        assert.deepEqual(parseSrt(text)[1], { start: 3000, end: 4000, text: "Two\nlines." });
        assert.equal(formatSrt(parseSrt(text)), text);
      });
    test/edit.test.js: |
      import assert from "node:assert/strict";
      import { test } from "node:test";
      import { joinRepeats, rewrap, shift, transcript } from "../src/index.js";

      const cue = (start, end, text) => ({ start, end, text });

      test("shifts", () => {
        assert.deepEqual(shift([cue(0, 500, "a"), cue(800, 3000, "b")], -1000), [cue(0, 2000, "b")]);
      });

      test("joins repeats", () => {
        const cues = [cue(0, 200, "Run!"), cue(200, 400, "Run!"), cue(5000, 6000, "Run!")];
        assert.deepEqual(joinRepeats(cues), [cue(0, 400, "Run!"), cues[2]]);
      });

      test("wraps", () => {
        assert.equal(rewrap([cue(0, 1, "It was\na dark evening")], 14)[0].text, "It was a dark\nevening");
      });

      test("makes a transcript", () => {
        assert.equal(transcript([cue(0, 1, "<i>Far\naway"), cue(1, 2, "Here.")]), "Far away\nHere.");
      });
  plant:
    src/text.js:
      - { old: "[^>]*>/gi;", new: "[^>]*>/i;" }
  tests: |
    const { joinRepeats, transcript } = await import("./src/index.js");
    const said = (...texts) => transcript(texts.map((text) => ({ start: 0, end: 900, text })));
    same(said("<i>Who is there?</i>"), "Who is there?");
    same(said('<B>No</B>, <font color="red"><u>never</u></font>.', "<i>One</i>\n<i>two</i>", "3 < 4 > 2"), "No, never.\nOne two\n3 < 4 > 2");
    same(joinRepeats([{ start: 0, end: 100, text: "<b>Go</b>" }, { start: 100, end: 300, text: "Go" }]), [{ start: 0, end: 300, text: "<b>Go</b>" }]);

- name: bug-16
  language: python
  idea: >-
    A member has complained that someone jumped the queue. Our only copy of Emma was out with Ann. Ben reserved it, and
    after him Cleo did. When Ann brought it back, the desk said to hold it for Cleo. It should have been held for Ben.
  repository: &lending
    README.md: |
      # lending

      The loans desk of a small library: a catalogue, loans, reservations and fines. Fines are in cents. An ISBN may be
      written with or without hyphens.

          catalogue = Catalogue()
          catalogue.add("978-0-00-000001-9", "Emma", "Jane Austen")
          desk = Desk(catalogue)
          desk.lend("9780000000019", "Ann", date(2025, 3, 3))
          desk.take_back("9780000000019", "Ann", date(2025, 3, 10))

      Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    lending/__init__.py: |
      from .catalogue import Book, Catalogue
      from .desk import Desk, Receipt, Refused
      from .fines import fine
      from .isbn import normalize

      __all__ = ["Book", "Catalogue", "Desk", "Receipt", "Refused", "fine", "normalize"]
    lending/isbn.py: |
      import re


      def normalize(text):
          """The 13 digits of an ISBN. Raises ValueError if its check digit is wrong."""
          digits = re.sub(r"[- ]", "", text)
          if not re.fullmatch(r"\d{13}", digits):
              raise ValueError(f"not an ISBN: {text}")
          if sum(int(digit) * (3 if at % 2 else 1) for at, digit in enumerate(digits)) % 10:
              raise ValueError(f"wrong check digit: {text}")
          return digits
    lending/catalogue.py: |
      import re
      from collections import namedtuple

      from .isbn import normalize

      Book = namedtuple("Book", "isbn title author copies")


      def words_in(text):
          return re.findall(r"\w+", text.casefold())


      class Catalogue:
          def __init__(self):
              self.books = {}

          def add(self, isbn, title, author, copies=1):
              """Adds a book, or more copies of one that is there."""
              key = normalize(isbn)
              before = self.books[key].copies if key in self.books else 0
              self.books[key] = Book(key, title, author, before + copies)

          def get(self, isbn):
              return self.books[normalize(isbn)]

          def search(self, query):
              """The titles of the books that match a query by title and author, in alphabetical order."""
              wanted = words_in(query)
              titles = []
              for book in self.books.values():
                  known = words_in(f"{book.title} {book.author}")
                  if wanted and all(word in known for word in wanted):
                      titles.append(book.title)
              return sorted(titles, key=str.casefold)
    lending/fines.py: |
      from datetime import timedelta

      LOAN_PERIOD = timedelta(days=21)
      FREE_DAYS = 2
      CENTS_PER_DAY = 25
      MAX_FINE = 500


      def due_date(lent):
          return lent + LOAN_PERIOD


      def fine(due, returned):
          """The first late days are free."""
          days = (returned - due).days - FREE_DAYS
          return min(max(days, 0) * CENTS_PER_DAY, MAX_FINE)
    lending/reservations.py: |
      from collections import defaultdict


      class Reservations:
          """For each book, the members who wait for it, and those for whom a copy is held."""

          def __init__(self):
              self.waiting = defaultdict(list)
              self.held = defaultdict(set)

          def add(self, isbn, member):
              if member not in self.waiting[isbn] and member not in self.held[isbn]:
                  self.waiting[isbn].append(member)

          def hold_next(self, isbn):
              """Holds a copy for the next member, and returns that member, or None."""
              if not self.waiting[isbn]:
                  return None
              member = self.waiting[isbn].pop(0)
              self.held[isbn].add(member)
              return member

          def collect(self, isbn, member):
              """Ends the member's hold, and tells whether there was one."""
              found = member in self.held[isbn]
              self.held[isbn].discard(member)
              return found
    lending/desk.py: |
      from collections import namedtuple

      from .fines import due_date, fine
      from .reservations import Reservations

      Receipt = namedtuple("Receipt", "fine hold_for")


      class Refused(Exception):
          pass


      class Desk:
          def __init__(self, catalogue):
              self.catalogue = catalogue
              self.reservations = Reservations()
              self.loans = {}  # (isbn, member) -> due date

          def available(self, isbn):
              """How many copies are neither out nor held."""
              book = self.catalogue.get(isbn)
              out = sum(1 for lent, _ in self.loans if lent == book.isbn)
              return book.copies - out - len(self.reservations.held[book.isbn])

          def lend(self, isbn, member, today):
              """Returns the due date."""
              book = self.catalogue.get(isbn)
              if (book.isbn, member) in self.loans:
                  raise Refused(f"{member} already has {book.title}")
              if not self.reservations.collect(book.isbn, member) and self.available(book.isbn) < 1:
                  raise Refused(f"no copy of {book.title} is available")
              self.loans[book.isbn, member] = due_date(today)
              return self.loans[book.isbn, member]

          def reserve(self, isbn, member):
              book = self.catalogue.get(isbn)
              if self.available(book.isbn) > 0:
                  raise Refused(f"{book.title} is on the shelf")
              self.reservations.add(book.isbn, member)

          def take_back(self, isbn, member, today):
              book = self.catalogue.get(isbn)
              due = self.loans.pop((book.isbn, member), None)
              if due is None:
                  raise Refused(f"{member} does not have {book.title}")
              return Receipt(fine(due, today), self.reservations.hold_next(book.isbn))
    tests/__init__.py: ""
    tests/test_lending.py: |
      import unittest
      from datetime import date

      from lending import Catalogue, Desk, Refused, normalize

      EMMA = "9780000000019"
      TODAY = date(2025, 3, 3)


      class LendingTest(unittest.TestCase):
          def setUp(self):
              self.catalogue = Catalogue()
              self.catalogue.add(EMMA, "Emma", "Jane Austen")
              self.catalogue.add("978-0-00-000002-6", "Bleak House", "Charles Dickens", copies=2)
              self.desk = Desk(self.catalogue)

          def test_checks_an_isbn(self):
              self.assertEqual(normalize("978-0-00-000001-9"), EMMA)
              with self.assertRaises(ValueError):
                  normalize("9780000000018")

          def test_searches(self):
              self.assertEqual(self.catalogue.search("austen"), ["Emma"])
              self.assertEqual(self.catalogue.search("bleak house"), ["Bleak House"])

          def test_lends_and_fines(self):
              self.assertEqual(self.desk.lend(EMMA, "Ann", TODAY), date(2025, 3, 24))
              self.assertEqual(self.desk.available(EMMA), 0)
              self.assertEqual(self.desk.take_back(EMMA, "Ann", date(2025, 3, 29)), (75, None))

          def test_holds_a_reserved_book(self):
              self.desk.lend(EMMA, "Ann", TODAY)
              self.desk.reserve(EMMA, "Ben")
              self.assertEqual(self.desk.take_back(EMMA, "Ann", TODAY).hold_for, "Ben")
              with self.assertRaises(Refused):
                  self.desk.lend(EMMA, "Cleo", TODAY)
              self.desk.lend(EMMA, "Ben", TODAY)
  plant:
    lending/reservations.py:
      - { old: ".pop(0)", new: ".pop()" }
  tests: |
    from datetime import date
    from lending import Catalogue, Desk, Refused
    isbn, today = "9780000000019", date(2025, 3, 3)
    def desk_with(borrowers, queue):
        catalogue = Catalogue()
        catalogue.add(isbn, "Emma", "Jane Austen", len(borrowers))
        desk = Desk(catalogue)
        for member in borrowers:
            desk.lend(isbn, member, today)
        for member in queue:
            desk.reserve(isbn, member)
        return desk
    same(desk_with(["Ann"], ["Ben", "Cleo"]).take_back(isbn, "Ann", today).hold_for, "Ben")
    desk = desk_with(["Ann", "Bo"], ["Max", "Zoe", "Max", "Dev"])
    same([desk.take_back(isbn, member, today).hold_for for member in ("Bo", "Ann")], ["Max", "Zoe"])
    raises(Refused, desk.lend, isbn, "Dev", today)
    desk.reserve(isbn, "Abe")
    for member, following in (("Zoe", "Dev"), ("Max", "Abe"), ("Dev", None)):
        desk.lend(isbn, member, today)
        same(desk.take_back(isbn, member, today).hold_for, following)

- name: bug-17
  language: python
  idea: |-
    The week around New Year is split in two, and one half is filed a year too early:

    >>> by_week(parse_log("2024-12-30 9-11 acme\n2025-01-02 9-10 acme"))
    {'2024-W01': 120, '2025-W01': 60}

    Both days are in the same week, so I expected {'2025-W01': 180}.
  repository: *timesheet
  plant:
    timesheet/totals.py:
      - { old: "{iso.year}-W", new: "{day.year}-W" }
  tests: |
    from timesheet import by_week, parse_log
    same(by_week(parse_log("2024-12-30 9-11 acme\n2025-01-02 9-10 acme")), {"2025-W01": 180})
    weeks = lambda *days: by_week(parse_log("\n".join(f"{day} 9-10 acme" for day in days)))
    same(weeks("2020-12-31", "2021-01-03", "2021-01-04"), {"2020-W53": 120, "2021-W01": 60})
    same(weeks("2023-01-01", "2024-12-29", "2025-06-15"), {"2022-W52": 60, "2024-W52": 60, "2025-W24": 60})
    same(run("-m", "timesheet", scratch("2025-12-31 9-12 acme\n2025-01-01 9-10 acme\n"), "--by", "week"), (0, ["2025-W01 1:00", "2026-W01 3:00"]))

- name: bug-18
  language: javascript
  idea: >-
    I can't get my subtitles in sync. They are a second and a half early, so I ran the tool with `--shift=1.5`. The first
    cue began at 00:00:04,000 and now begins at 00:00:05,000, where it should be 00:00:05,500.
  repository: *subtitles
  plant:
    src/time.js:
      - { old: "Number.parseFloat(text)", new: "Number.parseInt(text, 10)" }
  tests: |
    const file = scratch("1\n00:00:04,000 --> 00:00:06,200\nHello.\n");
    const shifted = (seconds) => run("src/cli.js", file, `--shift=${seconds}`);
    same(shifted("1.5"), [0, ["1", "00:00:05,500 --> 00:00:07,700", "Hello."]]);
    same(["-0.25", "1.001", "60"].map((seconds) => shifted(seconds)[1][1]), ["00:00:03,750 --> 00:00:05,950", "00:00:05,001 --> 00:00:07,201", "00:01:04,000 --> 00:01:06,200"]);
    same(shifted("soon"), [1, []]);

- name: bug-19
  language: python
  idea: >-
    Typing more words makes the results longer instead of narrowing them down. We have Emma by Jane Austen and Jane Eyre by
    Charlotte Bronte, and catalogue.search("jane austen") gives ["Emma", "Jane Eyre"]. Only ["Emma"] should come up.
  repository: *lending
  plant:
    lending/catalogue.py:
      - { old: "all(word in known", new: "any(word in known" }
  tests: |
    from lending import Catalogue
    catalogue = Catalogue()
    catalogue.add("9780000000019", "Emma", "Jane Austen")
    catalogue.add("9780000000026", "Jane Eyre", "Charlotte Bronte")
    same(catalogue.search("jane austen"), ["Emma"])
    catalogue.add("9780000000033", "Agnes Grey", "Anne Bronte")
    same([catalogue.search(query) for query in ("Bronte, Anne", "bronte jane", "emma dickens", "")], [["Agnes Grey"], ["Jane Eyre"], [], []])
    same([catalogue.search(query) for query in ("jane", "BRONTE")], [["Emma", "Jane Eyre"], ["Agnes Grey", "Jane Eyre"]])

- name: bug-20
  language: javascript
  idea: >-
    Joining repeated lines hardly ever does anything, so the text still flickers. I have "Wait for me!" from 1.0 to 3.0
    seconds and the same words again from 3.1 to 5.0. They come out as two cues, just as they went in. With so short a pause I
    should get one cue from 1.0 to 5.0.
  repository: *subtitles
  plant:
    src/edit.js:
      - { old: "cue.start - last.end <=", new: "cue.start - last.start <=" }
  tests: |
    const { joinRepeats } = await import("./src/index.js");
    const cue = (start, end, text = "Wait for me!") => ({ start, end, text });
    same(joinRepeats([cue(1000, 3000), cue(3100, 5000)]), [cue(1000, 5000)]);
    same(joinRepeats([cue(0, 4000), cue(4500, 9000), cue(9000, 9900), cue(10401, 11000)]), [cue(0, 9900), cue(10401, 11000)]);
    same(joinRepeats([cue(0, 2000), cue(2050, 3000), cue(3200, 4000)], 100), [cue(0, 3000), cue(3200, 4000)]);
    same(joinRepeats([cue(0, 2000), cue(2000, 3000, "No.")]), [cue(0, 2000), cue(2000, 3000, "No.")]);

- name: bug-21
  language: python
  idea: |-
    False alarm from the check. I forgot to log my morning and added it afterwards:

        2025-03-05 14:00-17:00 globex
        2025-03-05 09:00-11:00 acme

    `python3 -m timesheet hours.txt --check` says "2025-03-05: globex overlaps acme" and exits with 1. They are three hours
    apart, so it should print nothing and exit with 0.
  repository: *timesheet
  plant:
    timesheet/overlaps.py:
      - { old: "each: each.begins", new: "each: each.day" }
  tests: |
    from timesheet import overlaps, parse_log
    same(run("-m", "timesheet", scratch("2025-03-05 14:00-17:00 globex\n2025-03-05 09:00-11:00 acme\n"), "--check"), (0, []))
    pairs = lambda *lines: [a.project + b.project for a, b in overlaps(parse_log("\n".join(f"2025-03-{line}" for line in lines)))]
    same(pairs("05 13-15 c", "05 11-13 b", "05 9-11 a"), [])
    same(pairs("05 10-12 b", "05 15-16 c", "05 9-11 a"), ["ab"])
    same(pairs("06 8-9 c", "06 1-3 b", "05 22-2 a"), ["ab"])

- name: bug-22
  language: python
  idea: |-
    A book that is out shows as available

    Steps: add one copy of 978-0-00-000001-9 to the catalogue, lend it to Ann, call desk.available("978-0-00-000001-9")
    Expected: 0
    Actual: 1
  repository: *lending
  plant:
    lending/desk.py:
      - { old: "if lent == book.isbn", new: "if lent == isbn" }
  tests: |
    from datetime import date
    from lending import Catalogue, Desk
    catalogue, today = Catalogue(), date(2025, 3, 3)
    catalogue.add("978-0-00-000001-9", "Emma", "Jane Austen")
    catalogue.add("9780000000026", "Bleak House", "Charles Dickens", 3)
    desk = Desk(catalogue)
    desk.lend("978-0-00-000001-9", "Ann", today)
    same(desk.available("978-0-00-000001-9"), 0)
    desk.lend("9780000000026", "Ann", today)
    desk.lend("978-0000000026", "Ben", today)
    same([desk.available(isbn) for isbn in ("9780000000026", "978-0-00-000002-6", "978 0 00 000002 6")], [1, 1, 1])
    desk.take_back("978-0-00-000002-6", "Ann", today)
    same([desk.available(isbn) for isbn in ("978-0000000026", "9780000000019")], [2, 0])

- name: bug-23
  language: javascript
  idea: >-
    Our player cuts off anything past the width that we set, and now and then a line loses its last letter.
    `rewrap([{ start: 0, end: 2000, text: "We leave at dawn" }], 15)` keeps the text on one line of 16 characters. I
    expected "We leave at\ndawn".
  repository: *subtitles
  plant:
    src/text.js:
      - { old: "line.length + 1 + word.length", new: "line.length + word.length" }
  tests: |
    const { rewrap } = await import("./src/index.js");
    const wrapped = (text, width) => rewrap([{ start: 0, end: 2000, text }], width)[0].text;
    same([15, 16, 10].map((width) => wrapped("We leave at dawn", width)), ["We leave at\ndawn", "We leave at dawn", "We leave\nat dawn"]);
    same([wrapped("a b c d e", 2), wrapped("a b c d e", 3), wrapped("an enormous ox", 5)], ["a\nb\nc\nd\ne", "a b\nc d\ne", "an\nenormous\nox"]);
    same(run("src/cli.js", scratch("1\n00:00:01,000 --> 00:00:02,000\nShut the door\n"), "--width=12")[1].slice(2), ["Shut the", "door"]);
