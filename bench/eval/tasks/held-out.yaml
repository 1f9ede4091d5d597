# Held-out bugs in two more small repositories: score them, and do not tune on them.
# They are model-written; ../cases.ts has the format.
# Each repository is written out once, without a bug, and each task plants its own.
# Each report has one example: a call, a command or a transcript.
- name: bug-44
  language: python
  idea: |
    We have two teams level on points, goal difference and goals scored, and the one that lost the game between them
    is shown on top. Cut down to three results:

        >>> from league import parse_season, standings
        >>> season = parse_season("2025-08-09 Weir 1-0 Ashby\n2025-08-16 Ashby 1-0 Cove\n2025-08-23 Dale 1-0 Weir")
        >>> [row.team for row in standings(season)]
        ['Dale', 'Ashby', 'Weir', 'Cove']

    Weir beat Ashby, so it should be ['Dale', 'Weir', 'Ashby', 'Cove'].
  repository: &league
    README.md: |
      # league

      Tables, form and fixtures for an amateur football league. A season is a text file with one entry on each line, in
      any order. `P-P` is a postponed match, and `deduct` takes points from a team.

          2025-08-09 Ashby 2-1 Brook Town
          2025-08-09 Cove P-P Dale
          deduct 3 Dale  # unregistered player

      | Command | Function | Gives |
      | --- | --- | --- |
      | `python3 -m league table FILE [--on DATE]` | `standings(season, on=None)` | The table, now or at the end of a day |
      | `python3 -m league form FILE TEAM [--last N]` | `form(season, team, last=5)` | The latest results, oldest first, such as `WWDLW` |
      | `python3 -m league fixtures TEAM...` | `fixtures(teams)` | Rounds in which each team meets every other, home and away |

      `parse_season(text)` makes a `season`. FILE may be `-` for standard input.

      A win is worth three points and a draw one. Teams are ranked by points, goal difference, goals scored, points from
      the matches among the teams that are still level, and then name. Deductions apply to the table of any date.

      Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    league/__init__.py: |
      from .history import form
      from .ranking import standings
      from .schedule import fixtures
      from .season import parse_season

      __all__ = ["fixtures", "form", "parse_season", "standings"]
    league/__main__.py: |
      import argparse
      import sys
      from datetime import date

      from . import fixtures, form, parse_season, standings


      def table_lines(rows):
          width = max((len(row.team) for row in rows), default=0)
          for place, row in enumerate(rows, 1):
              yield f"{place}. {row.team:<{width}} P{row.played} GD{row.difference:+} {row.points} pts"


      def output(args):
          if args.command == "fixtures":
              rounds = [", ".join(f"{home} v {away}" for home, away in pairs) for pairs in fixtures(args.teams)]
              return [f"Round {number}: {text}" for number, text in enumerate(rounds, 1)]
          season = parse_season(args.file.read())
          if args.command == "form":
              return [form(season, args.team, args.last)]
          return table_lines(standings(season, args.on))


      def main():
          parser = argparse.ArgumentParser(prog="league")
          commands = parser.add_subparsers(dest="command", required=True)
          table, recent = commands.add_parser("table"), commands.add_parser("form")
          for command in (table, recent):
              command.add_argument("file", type=argparse.FileType(encoding="utf-8"))
          table.add_argument("--on", type=date.fromisoformat)
          recent.add_argument("team")
          recent.add_argument("--last", type=int, default=5)
          commands.add_parser("fixtures").add_argument("teams", nargs="+")
          try:
              print("\n".join(output(parser.parse_args())))
          except ValueError as error:
              sys.exit(f"league: {error}")


      if __name__ == "__main__":
          main()
    league/season.py: |
      """Reads a season's file."""

      import re
      from collections import Counter, namedtuple
      from datetime import date

      RESULT = re.compile(r"(\d{4}-\d\d-\d\d)\s+(.+?)\s+(?:(\d+)-(\d+)|P-P)\s+(.+)")
      DEDUCTION = re.compile(r"deduct\s+(\d+)\s+(.+)")

      Season = namedtuple("Season", "teams matches deductions")


      class Match(namedtuple("Match", "day home away home_goals away_goals")):
          @property
          def played(self):
              return self.home_goals is not None

          def score_for(self, team):
              """The goals that the team scored and conceded."""
              if team == self.home:
                  return self.home_goals, self.away_goals
              return self.away_goals, self.home_goals


      def parse_season(text):
          """Raises ValueError at the first line that is not understood."""
          matches, deductions = [], Counter()
          for number, line in enumerate(text.splitlines(), 1):
              line = line.partition("#")[0].strip()
              if found := RESULT.fullmatch(line):
                  goals = [None if each is None else int(each) for each in found.group(3, 4)]
                  matches.append(Match(date.fromisoformat(found[1]), found[2], found[5], *goals))
              elif found := DEDUCTION.fullmatch(line):
                  deductions[found[2]] += int(found[1])
              elif line:
                  raise ValueError(f"line {number}: cannot read {line!r}")
          teams = sorted({team for match in matches for team in (match.home, match.away)})
          return Season(teams, sorted(matches, key=lambda match: match.day), deductions)
    league/totals.py: |
      """Adds up results."""

      from dataclasses import dataclass

      WIN, DRAW = 3, 1


      @dataclass
      class Row:
          team: str
          played: int = 0
          scored: int = 0
          conceded: int = 0
          points: int = 0

          @property
          def difference(self):
              return self.scored - self.conceded

          def add(self, scored, conceded):
              self.played += 1
              self.scored += scored
              self.conceded += conceded
              if scored > conceded:
                  self.points += WIN
              elif scored == conceded:
                  self.points += DRAW


      def tally(teams, matches):
          """A row for each of the teams, by name."""
          rows = {team: Row(team) for team in teams}
          for match in matches:
              for team in (match.home, match.away):
                  if team in rows:
                      rows[team].add(*match.score_for(team))
          return rows
    league/ranking.py: |
      """Puts the table in order."""

      from itertools import groupby

      from .totals import tally


      def merit(row):
          return row.points, row.difference, row.scored


      def separate(level, matches):
          """Orders rows of equal merit."""
          teams = {row.team for row in level}
          meetings = [match for match in matches if match.home in teams and match.away in teams]
          mini = tally(teams, meetings)
          return sorted(level, key=lambda row: (-mini[row.team].points, row.team))


      def standings(season, on=None):
          """The rows of the table, leaders first. With a date, the table as it stood then."""
          matches = [match for match in season.matches if match.played]
          if on is not None:
              matches = [match for match in matches if match.day <= on]
          rows = tally(season.teams, matches).values()
          for row in rows:
              row.points -= season.deductions[row.team]
          table = []
          for _, level in groupby(sorted(rows, key=merit, reverse=True), key=merit):
              table.extend(separate(list(level), matches))
          return table
    league/history.py: |
      """One team's run of results."""


      def letter(scored, conceded):
          if scored == conceded:
              return "D"
          return "W" if scored > conceded else "L"


      def form(season, team, last=5):
          """The team's latest results as letters, oldest first."""
          if team not in season.teams:
              raise ValueError(f"no team called {team}")
          if last < 1:
              raise ValueError("last must be at least 1")
          own = [match for match in season.matches if team in (match.home, match.away) and match.played]
          return "".join(letter(*match.score_for(team)) for match in own[-last:])
    league/schedule.py: |
      """Draws up a double round robin by the circle method."""


      def fixtures(teams):
          """A list of rounds, each a list of (home, away). With an odd number of teams, one rests in each round."""
          circle = list(teams)
          if len(set(circle)) < len(circle):
              raise ValueError("a team is listed twice")
          if len(circle) % 2:
              circle.append(None)
          rounds = []
          for number in range(len(circle) - 1):
              pairs = [(circle[at], circle[-1 - at]) for at in range(len(circle) // 2)]
              rounds.append([pair[::-1] if number % 2 else pair for pair in pairs if None not in pair])
              circle.insert(1, circle.pop())
          return rounds + [[(away, home) for home, away in pairs] for pairs in rounds]
    tests/__init__.py: ""
    tests/test_league.py: |
      import unittest
      from datetime import date
      from itertools import permutations

      from league import fixtures, form, parse_season, standings

      SEASON = parse_season("""
      2025-08-09 Ashby 2-1 Brook Town
      2025-08-09 Cove P-P Dale
      2025-08-16 Brook Town 0-0 Cove
      2025-08-16 Dale 3-0 Ashby
      2025-08-23 Ashby 1-1 Cove
      deduct 3 Dale  # unregistered player
      """)


      class LeagueTest(unittest.TestCase):
          def test_table(self):
              self.assertEqual(
                  [(row.team, row.played, row.points) for row in standings(SEASON)],
                  [("Ashby", 3, 4), ("Cove", 2, 2), ("Brook Town", 2, 1), ("Dale", 1, 0)],
              )

          def test_earlier_table(self):
              leader = standings(SEASON, date(2025, 8, 12))[0]
              self.assertEqual((leader.team, leader.points), ("Ashby", 3))

          def test_form(self):
              self.assertEqual(form(SEASON, "Ashby"), "WLD")
              self.assertEqual(form(SEASON, "Ashby", 2), "LD")

          def test_fixtures(self):
              for teams in ("ABCD", "ABCDE"):
                  pairs = [pair for pairs in fixtures(teams) for pair in pairs]
                  self.assertEqual(sorted(pairs), list(permutations(teams, 2)))

          def test_bad_line(self):
              with self.assertRaisesRegex(ValueError, "line 1"):
                  parse_season("Ashby beat Cove")
  plant:
    league/ranking.py:
      - { old: "mini = tally(teams, meetings)", new: "mini = tally(teams, matches)" }
  tests: |
    from league import parse_season, standings
    def order(*results):
        text = "\n".join(f"2025-08-{day:02} {result}" for day, result in enumerate(results, 1))
        return [row.team for row in standings(parse_season(text))]
    same(order("Weir 1-0 Ashby", "Ashby 1-0 Cove", "Dale 1-0 Weir"), ["Dale", "Weir", "Ashby", "Cove"])
    same(order("Ashby 1-0 Weir", "Weir 1-0 Cove", "Dale 1-0 Ashby"), ["Dale", "Ashby", "Weir", "Cove"])
    same(order("Brook 1-2 Moor", "Brook 2-1 Cove", "Moor 1-2 Dale"), ["Dale", "Moor", "Brook", "Cove"])
    same(order("Weir 1-1 Ashby"), ["Ashby", "Weir"])
    same(order("Weir 1-0 Ashby", "Ashby 3-0 Cove", "Dale 1-0 Weir"), ["Ashby", "Dale", "Weir", "Cove"])
    three = ["Weir 1-0 Moor", "Weir 1-0 Ashby", "Moor 1-0 Ashby", "Dale 1-0 Weir", "Weir 0-1 Dale"]
    three += ["Moor 1-0 Cove", "Dale 1-0 Moor", "Ashby 1-0 Cove", "Cove 0-1 Ashby"]
    same(order(*three), ["Dale", "Weir", "Moor", "Ashby", "Cove"])

- name: bug-45
  language: javascript
  idea: >-
    Words go missing when I strip the formatting. `plainText("<i>Titanic</i> sank in <b>1912</b>.")` returns "." and
    I expected "Titanic sank in 1912."
  repository: &subs
    README.md: |
      # subs

      Retimes and tidies SubRip (`.srt`) subtitles.

          node bin/subs.js film.srt --shift=-1.5 --plain > fixed.srt

      With no file, it reads standard input. `convert(text, options)` does the same in code. The options are applied in
      this order:

      | Option | In code | Effect |
      | --- | --- | --- |
      | `--fps 25:24` | `fps: [25, 24]` | Retimes subtitles made for the first frame rate to fit the same frames played at the second |
      | `--sync 10=12,600=605` | `sync: [[10, 12], [600, 605]]` | Moves two moments, in seconds, to where they belong, and all others in proportion |
      | `--shift 1.5` | `shift: 1.5` | Adds seconds to every time |
      | `--plain` | `plain: true` | Removes tags such as `<i>` and `{\an8}` |
      | `--width 42` | `width: 42` | Breaks text anew into lines of at most that many characters. Words are never split |

      Cues that end up empty or wholly before the start are dropped, and the rest are numbered from 1.

      `src/index.js` also exports the parts, such as `parseTime`, `formatTime`, `plainText` and `wrap`. A cue is
      `{ start, end, text }`, with times in milliseconds.

      Run the tests with `node --test`.
    package.json: |
      {
        "name": "subs",
        "version": "0.4.0",
        "type": "module",
        "exports": "./src/index.js",
        "bin": { "subs": "bin/subs.js" },
        "scripts": { "test": "node --test" }
      }
    bin/subs.js: |
      #!/usr/bin/env node
      import { readFileSync } from "node:fs";
      import { parseArgs } from "node:util";
      import { convert } from "../src/index.js";

      function number(text) {
        if (text.trim() === "" || !Number.isFinite(Number(text))) throw new Error(`not a number: ${text}`);
        return Number(text);
      }

      function pair(text, separator, read = number) {
        const parts = text.split(separator);
        if (parts.length !== 2) throw new Error(`expected two values around "${separator}": ${text}`);
        return parts.map((part) => read(part));
      }

      try {
        const string = { type: "string" };
        const { values, positionals } = parseArgs({
          allowPositionals: true,
          options: { fps: string, sync: string, shift: string, width: string, plain: { type: "boolean" } },
        });
        const options = { plain: values.plain };
        if (values.fps) options.fps = pair(values.fps, ":");
        if (values.sync) options.sync = pair(values.sync, ",", (point) => pair(point, "="));
        if (values.shift) options.shift = number(values.shift);
        if (values.width) options.width = number(values.width);
        process.stdout.write(convert(readFileSync(positionals[0] ?? 0, "utf8"), options));
      } catch (error) {
        console.error(`subs: ${error.message}`);
        process.exitCode = 1;
      }
    src/index.js: |
      export { convert } from "./convert.js";
      export { changeRate, shift, sync } from "./retime.js";
      export { parse, stringify } from "./srt.js";
      export { plainText, wrap } from "./text.js";
      export { formatTime, parseTime } from "./time.js";
    src/convert.js: |
      import { changeRate, shift, sync } from "./retime.js";
      import { parse, stringify } from "./srt.js";
      import { plainText, wrap } from "./text.js";

      const milliseconds = (seconds) => seconds * 1000;

      const editText = (cues, edit) => cues.map((cue) => ({ ...cue, text: edit(cue.text) }));

      /** Applies the options to the text of a SubRip file, and returns the new text. The README lists the options. */
      export function convert(source, options = {}) {
        let cues = parse(source);
        if (options.fps) {
          const [made, played] = options.fps;
          cues = changeRate(cues, made, played);
        }
        if (options.sync) {
          const [first, second] = options.sync.map((point) => point.map(milliseconds));
          cues = sync(cues, first, second);
        }
        if (options.shift) cues = shift(cues, milliseconds(options.shift));
        if (options.plain) cues = editText(cues, plainText);
        if (options.width) cues = editText(cues, (text) => wrap(text, options.width).join("\n"));
        return stringify(cues.filter((cue) => cue.text !== ""));
      }
    src/time.js: |
      const SECOND = 1000;
      const MINUTE = 60 * SECOND;
      const HOUR = 60 * MINUTE;

      // Some editors leave out the hours, use a full stop, or write fewer than three decimals.
      const TIME = /^(?:(\d+):)?([0-5]?\d):([0-5]\d)(?:[,.](\d{1,3}))?$/;

      /** The milliseconds in a time such as "01:02:03,450". */
      export function parseTime(text) {
        const found = TIME.exec(text.trim());
        if (!found) throw new SyntaxError(`not a time: ${text}`);
        const [, hours = "0", minutes, seconds, fraction = ""] = found;
        const whole = Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND;
        return whole + Number(fraction.padEnd(3, "0"));
      }

      const digits = (value, count) => String(Math.floor(value)).padStart(count, "0");

      /** A whole number of milliseconds, as SubRip writes it. */
      export function formatTime(time) {
        const clock = [time / HOUR, (time % HOUR) / MINUTE, (time % MINUTE) / SECOND];
        return `${clock.map((part) => digits(part, 2)).join(":")},${digits(time % SECOND, 3)}`;
      }
    src/srt.js: |
      import { formatTime, parseTime } from "./time.js";

      const TIMING = /^(\S+)\s*-->\s*(\S+)/;

      function parseCue(block, index) {
        const lines = block.split("\n").map((line) => line.trim());
        if (/^\d+$/.test(lines[0])) lines.shift();
        const timing = TIMING.exec(lines[0] ?? "");
        if (!timing) throw new SyntaxError(`cue ${index + 1} has no times`);
        const [start, end] = [parseTime(timing[1]), parseTime(timing[2])];
        if (end < start) throw new SyntaxError(`cue ${index + 1} ends before it starts`);
        return { start, end, text: lines.slice(1).join("\n") };
      }

      /** The cues of a SubRip file, in order of time. Their numbers are optional, and are ignored. */
      export function parse(source) {
        const text = source.replace(/\r\n?/g, "\n").trim();
        if (text === "") return [];
        return text
          .split(/\n\s*\n/)
          .map(parseCue)
          .sort((a, b) => a.start - b.start);
      }

      /** The text of a SubRip file with these cues. */
      export function stringify(cues) {
        return cues
          .map(({ start, end, text }, index) => `${index + 1}\n${formatTime(start)} --> ${formatTime(end)}\n${text}\n`)
          .join("\n");
      }
    src/retime.js: |
      /** Passes every time through `move`. A cue that then begins before the film is cut short or dropped. */
      function retime(cues, move) {
        return cues
          .map((cue) => ({ ...cue, start: Math.max(0, Math.round(move(cue.start))), end: Math.round(move(cue.end)) }))
          .filter((cue) => cue.end > 0);
      }

      /** Makes the cues later by `offset` milliseconds, or earlier if it is negative. */
      export function shift(cues, offset) {
        return retime(cues, (time) => time + offset);
      }

      /** Keeps each cue on its frames when the frame rate changes. */
      export function changeRate(cues, from, to) {
        if (!(from > 0 && to > 0)) throw new RangeError("frame rates must be positive");
        return retime(cues, (time) => (time * from) / to);
      }

      /** Corrects an offset and a drift at once. Each point is a time in the cues and the time that it should be. */
      export function sync(cues, [oldA, newA], [oldB, newB]) {
        const scale = (newB - newA) / (oldB - oldA);
        if (!Number.isFinite(scale) || scale <= 0) throw new RangeError("the points must differ and keep their order");
        return retime(cues, (time) => newA + (time - oldA) * scale);
      }
    src/text.js: |
      const HTML_TAG = /<\/?[a-z].*?>/gi;
      const OVERRIDE = /\{\\[^}]*\}/g;

      /** The text without its formatting. Lines that held nothing else are removed. */
      export function plainText(text) {
        return text
          .replace(HTML_TAG, "")
          .replace(OVERRIDE, "")
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean)
          .join("\n");
      }

      /** Breaks text into lines, each as full as `width` allows. A longer word gets a line to itself. */
      export function wrap(text, width) {
        if (!Number.isInteger(width) || width < 1) throw new RangeError("the width must be a positive whole number");
        const lines = [];
        let line = "";
        for (const word of text.split(/\s+/).filter(Boolean)) {
          if (line === "") {
            line = word;
          } else if (line.length + 1 + word.length <= width) {
            line += ` ${word}`;
          } else {
            lines.push(line);
            line = word;
          }
        }
        if (line !== "") lines.push(line);
        return lines;
      }
    test/subs.test.js: |
      import assert from "node:assert/strict";
      import { test } from "node:test";
      import { changeRate, convert, formatTime, parse, parseTime, plainText, sync, wrap } from "../src/index.js";

      const FILM = "1\n00:00:01,000 --> 00:00:02,500\nWho's there?\n\n2\n00:01:10,250 --> 00:01:12,000\nOnly me.\n";
      const CUES = [{ start: 24000, end: 48000, text: "Hello" }];

      test("times", () => {
        assert.equal(parseTime("01:02:03,450"), 3723450);
        assert.equal(parseTime("02:03.007"), 123007);
        assert.equal(formatTime(3723045), "01:02:03,045");
      });

      test("a file is unchanged without options", () => {
        assert.equal(convert(FILM.replaceAll("\n", "\r\n")), FILM);
        assert.throws(() => parse("1\nHello"), /cue 1 has no times/);
      });

      test("a shift drops cues before the start", () => {
        assert.equal(convert(FILM, { shift: -10 }), "1\n00:01:00,250 --> 00:01:02,000\nOnly me.\n");
      });

      test("retiming", () => {
        assert.deepEqual(changeRate(CUES, 25, 24), [{ start: 25000, end: 50000, text: "Hello" }]);
        assert.deepEqual(sync(CUES, [5000, 6000], [60000, 61000]), [{ start: 25000, end: 49000, text: "Hello" }]);
      });

      test("text", () => {
        assert.equal(plainText("{\\an8}<i>Far away,\na bell rings.</i>"), "Far away,\na bell rings.");
        assert.deepEqual(wrap("Nobody has lived\nhere for years.", 18), ["Nobody has lived", "here for years."]);
      });
  plant:
    src/text.js:
      - { old: "[a-z].*?>/gi", new: "[a-z].*>/gi" }
  tests: |
    const { convert, plainText } = await import("./src/index.js");
    same(plainText("<i>Titanic</i> sank in <b>1912</b>."), "Titanic sank in 1912.");
    same(plainText("<I>Hello</I>"), "Hello");
    same(plainText('<font color="#ff0000">Stop</font> right <b><u>there</u></b>'), "Stop right there");
    same(plainText("{\\an8}<i>One</i>\n<i>Two</i>"), "One\nTwo");
    same(plainText("<i>3 < 5 and 7 > 2</i>"), "3 < 5 and 7 > 2");
    const cue = (text) => `1\n00:00:01,000 --> 00:00:02,000\n${text}\n`;
    same(convert(cue("<i>Run!</i>"), { plain: true }), cue("Run!"));

- name: bug-46
  language: python
  idea: |
    Dale have been docked points twice this season, and the table has them too high.

        $ cat season.txt
        2025-08-09 Dale 2-0 Cove
        2025-08-16 Cove 0-1 Dale
        deduct 3 Dale
        deduct 1 Dale
        $ python3 -m league table season.txt
        1. Dale P2 GD+3 5 pts
        2. Cove P2 GD-3 0 pts

    Two wins less four points is 2 pts, not 5.
  repository: *league
  plant:
    league/season.py:
      - { old: "deductions[found[2]] += int(found[1])", new: "deductions[found[2]] = int(found[1])" }
  tests: |
    from league import parse_season, standings
    wins = "2025-08-09 Dale 2-0 Cove\n2025-08-16 Cove 0-1 Dale\n"
    def points(text):
        return [(row.team, row.points) for row in standings(parse_season(text))]
    same(run("-m", "league", "table", scratch(wins + "deduct 3 Dale\ndeduct 1 Dale\n"))[1][0], "1. Dale P2 GD+3 2 pts")
    same(points(wins), [("Dale", 6), ("Cove", 0)])
    same(points(wins + "deduct 1 Dale"), [("Dale", 5), ("Cove", 0)])
    same(points("deduct 2 Dale\n" + wins + "deduct 2 Dale"), [("Dale", 2), ("Cove", 0)])
    same(points(wins + "deduct 1 Dale\ndeduct 1 Cove\ndeduct 5 Dale\ndeduct 3 Dale"), [("Cove", -1), ("Dale", -3)])

- name: bug-47
  language: javascript
  idea: |
    My subtitles were made for a 25 fps copy and my video is 24 fps. After converting they drift twice as badly as
    before.

        $ printf '1\n00:00:24,000 --> 00:00:48,000\nHello\n' | node bin/subs.js --fps 25:24
        1
        00:00:23,040 --> 00:00:46,080
        Hello

    The times should be 00:00:25,000 --> 00:00:50,000.
  repository: *subs
  plant:
    src/convert.js:
      - { old: "changeRate(cues, made, played)", new: "changeRate(cues, played, made)" }
  tests: |
    const { changeRate, convert } = await import("./src/index.js");
    const cue = (start, end) => `1\n00:${start} --> 00:${end}\nHello\n`;
    const film = cue("00:24,000", "00:48,000");
    same(run("bin/subs.js", scratch(film), "--fps", "25:24")[1][1], "00:00:25,000 --> 00:00:50,000");
    same(convert(film, { fps: [25, 24] }), cue("00:25,000", "00:50,000"));
    same(convert(film, { fps: [24, 30] }), cue("00:19,200", "00:38,400"));
    same(convert(film, { fps: [25, 25] }), film);
    same(convert(film, { fps: [50, 25], shift: 1 }), cue("00:49,000", "01:37,000"));
    same(changeRate([{ start: 1000, end: 2000, text: "a" }], 30, 24), [{ start: 1250, end: 2500, text: "a" }]);

- name: bug-48
  language: python
  idea: >-
    The form guide on our club page has been wrong since a match was rained off.
    `form(parse_season("2025-11-01 Cove 2-0 Dale\n2025-11-08 Ashby P-P Cove\n2025-11-15 Cove 0-1 Weir"), "Cove")`
    returns "WDL", with a draw that never happened. It should be "WL".
  repository: *league
  plant:
    league/history.py:
      - { old: "(match.home, match.away) and match.played]", new: "(match.home, match.away)]" }
  tests: |
    from league import form, parse_season, standings
    def season(*results):
        return parse_season("\n".join(f"2025-11-{day:02} {result}" for day, result in enumerate(results, 1)))
    wet = season("Cove 2-0 Dale", "Ashby P-P Cove", "Cove 0-1 Weir")
    same([form(wet, team) for team in ("Cove", "Ashby", "Dale")], ["WL", "", "L"])
    long = season("Cove 1-0 Dale", "Cove 0-0 Weir", "Dale 2-2 Cove", "Weir 3-0 Cove", "Cove P-P Dale", "Cove 4-1 Ashby", "Weir P-P Cove")
    same([form(long, "Cove"), form(long, "Cove", 2), form(long, "Cove", 1)], ["WDDLW", "LW", "W"])
    same({row.team: row.played for row in standings(wet)}, {"Cove": 2, "Dale": 1, "Weir": 1, "Ashby": 0})

- name: bug-49
  language: javascript
  idea: |
    Our broadcaster rejected a file because a few lines were over the limit, although I had set the width. Most lines
    are fine. Here is a small case:

        > wrap("We should have left at dawn", 18)
        [ 'We should have left', 'at dawn' ]

    I expected [ 'We should have', 'left at dawn' ].
  repository: *subs
  plant:
    src/text.js:
      - { old: "line.length + 1 + word.length", new: "line.length + word.length" }
  tests: |
    const { convert, wrap } = await import("./src/index.js");
    same(wrap("We should have left at dawn", 18), ["We should have", "left at dawn"]);
    same(wrap("We should have left at dawn", 19), ["We should have left", "at dawn"]);
    same(wrap("a b c d e", 3), ["a b", "c d", "e"]);
    same(wrap("a b c", 2), ["a", "b", "c"]);
    same(wrap("an extraordinary day out", 6), ["an", "extraordinary", "day", "out"]);
    const cue = (text) => `1\n00:00:01,000 --> 00:00:02,000\n${text}\n`;
    same(convert(cue("Come back here now"), { width: 8 }), cue("Come\nback\nhere now"));

- name: bug-50
  language: python
  idea: |
    I wanted the table after the opening Saturday for our newsletter, and it says that nobody has played.

        $ echo "2025-08-09 Weir 2-0 Ashby" | python3 -m league table - --on 2025-08-09
        1. Ashby P0 GD+0 0 pts
        2. Weir  P0 GD+0 0 pts

    I expected:

        1. Weir  P1 GD+2 3 pts
        2. Ashby P1 GD-2 0 pts
  repository: *league
  plant:
    league/ranking.py:
      - { old: "match.day <= on", new: "match.day < on" }
  tests: |
    from datetime import date
    from league import parse_season, standings
    text = "2025-08-09 Weir 2-0 Ashby\n2025-08-10 Ashby 1-1 Weir\n2025-08-31 Ashby 3-0 Weir\n2025-09-01 Weir 1-0 Ashby\n"
    same(run("-m", "league", "table", scratch(text), "--on", "2025-08-09"), (0, ["1. Weir  P1 GD+2 3 pts", "2. Ashby P1 GD-2 0 pts"]))
    def table(on):
        return [(row.team, row.played, row.points) for row in standings(parse_season(text), on)]
    same(table(date(2025, 8, 8)), [("Ashby", 0, 0), ("Weir", 0, 0)])
    same(table(date(2025, 8, 10)), [("Weir", 2, 4), ("Ashby", 2, 1)])
    same(table(date(2025, 8, 30)), [("Weir", 2, 4), ("Ashby", 2, 1)])
    same(table(date(2025, 8, 31)), [("Ashby", 3, 4), ("Weir", 3, 4)])
    same(table(None), [("Weir", 4, 7), ("Ashby", 4, 4)])

- name: bug-51
  language: javascript
  idea: >-
    Subtitles exported from my transcription app come up slightly early once they have been through this, even with no
    options. `convert("1\n00:00:01,5 --> 00:00:03,25\nHello\n")` gives the times `00:00:01,005 --> 00:00:03,025`. They
    should be `00:00:01,500 --> 00:00:03,250`.
  repository: *subs
  plant:
    src/time.js:
      - { old: "fraction.padEnd(", new: "fraction.padStart(" }
  tests: |
    const { convert, formatTime, parseTime } = await import("./src/index.js");
    same(convert("1\n00:00:01,5 --> 00:00:03,25\nHello\n"), "1\n00:00:01,500 --> 00:00:03,250\nHello\n");
    const times = ["00:00:00,9", "01:00:00.05", "02:03.12", "00:00:01,005", "00:00:01,050", "00:00:07"];
    same(times.map((time) => parseTime(time)), [900, 3600050, 123120, 1005, 1050, 7000]);
    same([5, 61025].map((time) => formatTime(time)), ["00:00:00,005", "00:01:01,025"]);

- name: bug-52
  language: python
  idea: |
    I got a result late and added it at the bottom of the file, and now our form is wrong. We lost on the 6th, drew on
    the 13th and won on the 20th.

        >>> from league import form, parse_season
        >>> season = parse_season("2025-09-13 Cove 1-1 Dale\n2025-09-20 Weir 0-2 Cove\n2025-09-06 Cove 0-3 Ashby")
        >>> form(season, "Cove")
        'DWL'

    That should be 'LDW'.
  repository: *league
  plant:
    league/season.py:
      - { old: "sorted(matches, key=lambda match: match.day)", new: "matches" }
  tests: |
    from itertools import permutations
    from league import form, parse_season
    lines = ["2025-09-06 Cove 0-3 Ashby", "2025-09-13 Cove 1-1 Dale", "2025-09-20 Weir 0-2 Cove"]
    for order in permutations(lines):
        season = parse_season("\n".join(order))
        same([form(season, "Cove"), form(season, "Cove", 2)], ["LDW", "DW"])
    winter = "2026-01-03 Ashby 2-0 Dale\n2025-12-27 Dale 1-0 Weir\n2026-01-10 Dale 0-0 Cove\n2025-11-30 Moor 0-1 Dale\n"
    same(run("-m", "league", "form", scratch(winter), "Dale"), (0, ["WWLD"]))
    same(form(parse_season(winter), "Dale", 1), "D")

- name: bug-53
  language: javascript
  idea: |
    Syncing doesn't put the lines where I tell it to. I asked for 10 s to move to 12 s, and 110 s to 122 s:

        convert("1\n00:00:10,000 --> 00:01:50,000\nHello\n", { sync: [[10, 12], [110, 122]] })

    The cue comes back as 00:00:11,000 --> 00:01:51,000 instead of 00:00:12,000 --> 00:02:02,000.
  repository: *subs
  plant:
    src/retime.js:
      - { old: "newA + (time - oldA) * scale", new: "newA + time - oldA * scale" }
  tests: |
    const { convert, sync } = await import("./src/index.js");
    const cue = (start, end) => `1\n00:${start},000 --> 00:${end},000\nHello\n`;
    same(convert(cue("00:10", "01:50"), { sync: [[10, 12], [110, 122]] }), cue("00:12", "02:02"));
    same(convert(cue("01:00", "03:30"), { sync: [[10, 12], [110, 122]] }), cue("01:07", "03:52"));
    same(convert(cue("00:20", "00:30"), { sync: [[10, 15], [100, 105]] }), cue("00:25", "00:35"));
    same(sync([{ start: 2000, end: 6000, text: "a" }], [4000, 3000], [8000, 5000]), [{ start: 2000, end: 4000, text: "a" }]);
    same(run("bin/subs.js", scratch(cue("00:05", "00:20")), "--sync", "0=1,10=21")[1][1], "00:00:11,000 --> 00:00:41,000");
