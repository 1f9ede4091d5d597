# Bugs in three more small repositories, in many styles of report. They have been used for tuning, so report no new score on them.
# They are model-written; ../cases.ts has the format.
# Each repository is written out once, without a bug, and each task plants its own.
# The reports of bug-34 to bug-43 each have a runnable example. Of the earlier ones, only bug-28 and bug-30 do.
- name: bug-24
  language: python
  idea: >-
    Finished my first 100-miler at the weekend! Started Saturday at 06:00, crossed the line Sunday at 11:42, and the
    watch recorded all of it. The summary has the distance right but says elapsed 5:42:00, which is less than the
    moving time printed just below it. I wish. It should be 29:42:00.
  repository: &trail
    README.md: |
      # trail

      Summarises a GPS track. A track is a CSV file with one point on each row, in order of time. Elevation is in metres,
      and is left empty where the device had no reading.

          time,lat,lon,ele
          2025-05-10T08:00:00,46.500,8.000,1200
          2025-05-10T08:15:00,46.510,8.000,

      `python3 -m trail walk.csv` prints the figures below. Add `--miles` for miles and feet. In code,
      `summarise(parse_track(text))` returns them in metres and seconds.

      | Figure | Meaning |
      | --- | --- |
      | distance | Great-circle distance from point to point, on a sphere of radius 6371 km |
      | elapsed | Time from the first point to the last |
      | moving | Time spent at 0.3 m/s or faster |
      | ascent, descent | Height gained and lost. Points with no reading are skipped, and changes count once they reach 3 m |

      Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    trail/__init__.py: |
      from .points import Point, parse_track
      from .summary import Summary, summarise

      __all__ = ["Point", "Summary", "parse_track", "summarise"]
    trail/__main__.py: |
      import argparse
      import sys

      from .points import parse_track
      from .report import report
      from .summary import summarise


      def main():
          parser = argparse.ArgumentParser(prog="trail", description="Summarises a GPS track.")
          parser.add_argument("file")
          parser.add_argument("--miles", action="store_true", help="use miles and feet")
          args = parser.parse_args()
          try:
              with open(args.file, encoding="utf-8-sig") as file:
                  points = parse_track(file.read())
          except (OSError, ValueError) as error:
              sys.exit(f"trail: {error}")
          print(report(summarise(points), args.miles))


      if __name__ == "__main__":
          main()
    trail/points.py: |
      import csv
      from dataclasses import dataclass
      from datetime import datetime
      from typing import Optional


      @dataclass(frozen=True)
      class Point:
          time: datetime
          lat: float
          lon: float
          ele: Optional[float] = None


      def parse_point(row):
          lat, lon = float(row["lat"]), float(row["lon"])
          if abs(lat) > 90 or abs(lon) > 180:
              raise ValueError(f"not a position: {lat}, {lon}")
          ele = (row.get("ele") or "").strip()
          return Point(datetime.fromisoformat(row["time"]), lat, lon, float(ele) if ele else None)


      def parse_track(text):
          points = []
          rows = csv.DictReader(text.splitlines())
          for row in rows:
              try:
                  point = parse_point(row)
              except (KeyError, TypeError, ValueError) as error:
                  raise ValueError(f"line {rows.line_num}: {error}") from error
              if points and point.time < points[-1].time:
                  raise ValueError(f"line {rows.line_num}: time goes backwards")
              points.append(point)
          return points
    trail/geo.py: |
      from math import asin, cos, radians, sin, sqrt

      EARTH_RADIUS = 6_371_000


      def metres_between(a, b):
          """The haversine formula."""
          north, east = radians(b.lat - a.lat), radians(b.lon - a.lon)
          scale = cos(radians(a.lat)) * cos(radians(b.lat))
          haversine = sin(north / 2) ** 2 + scale * sin(east / 2) ** 2
          return 2 * EARTH_RADIUS * asin(min(1, sqrt(haversine)))


      def legs(points):
          return zip(points, points[1:])


      def length(points):
          return sum(metres_between(a, b) for a, b in legs(points))
    trail/timing.py: |
      from .geo import legs, metres_between

      MIN_SPEED = 0.3


      def seconds_between(a, b):
          return (b.time - a.time).total_seconds()


      def elapsed(points):
          return seconds_between(points[0], points[-1]) if points else 0


      def moving(points):
          total = 0
          for a, b in legs(points):
              seconds = seconds_between(a, b)
              if metres_between(a, b) >= MIN_SPEED * seconds:
                  total += seconds
          return total
    trail/elevation.py: |
      # GPS heights vary by a metre or two while the device stands still.
      NOISE = 3


      def changes(points):
          heights = [point.ele for point in points if point.ele is not None]
          if not heights:
              return
          level = heights[0]
          for height in heights[1:]:
              if abs(height - level) >= NOISE:
                  yield height - level
                  level = height


      def climb(points):
          """The ascent and the descent, neither of them negative."""
          steps = list(changes(points))
          return sum(step for step in steps if step > 0), sum(-step for step in steps if step < 0)
    trail/summary.py: |
      from dataclasses import dataclass

      from .elevation import climb
      from .geo import length
      from .timing import elapsed, moving


      @dataclass(frozen=True)
      class Summary:
          distance: float
          elapsed: float
          moving: float
          ascent: float
          descent: float


      def summarise(points):
          return Summary(length(points), elapsed(points), moving(points), *climb(points))
    trail/report.py: |
      MILE = 1609.344
      FOOT = 0.3048


      def clock(seconds):
          minutes, seconds = divmod(round(seconds), 60)
          hours, minutes = divmod(minutes, 60)
          return f"{hours}:{minutes:02}:{seconds:02}"


      def far(metres, imperial):
          return f"{metres / MILE:.2f} mi" if imperial else f"{metres / 1000:.2f} km"


      def high(metres, imperial):
          return f"{metres / FOOT:.0f} ft" if imperial else f"{metres:.0f} m"


      def report(summary, imperial=False):
          return "\n".join([
              f"distance {far(summary.distance, imperial)}",
              f"elapsed {clock(summary.elapsed)}",
              f"moving {clock(summary.moving)}",
              f"ascent {high(summary.ascent, imperial)}",
              f"descent {high(summary.descent, imperial)}",
          ])
    tests/__init__.py: ""
    tests/test_trail.py: |
      import unittest

      from trail import parse_track, summarise
      from trail.report import report

      WALK = """time,lat,lon,ele
      2025-05-10T08:00:00,46.500,8.000,1200
      2025-05-10T08:15:00,46.510,8.000,
      2025-05-10T08:30:00,46.520,8.000,1290
      2025-05-10T08:50:00,46.520,8.000,1292
      2025-05-10T09:05:00,46.530,8.000,1250
      """


      class TrailTest(unittest.TestCase):
          def test_report(self):
              self.assertEqual(
                  report(summarise(parse_track(WALK))).splitlines(),
                  ["distance 3.34 km", "elapsed 1:05:00", "moving 0:45:00", "ascent 90 m", "descent 40 m"],
              )

          def test_miles(self):
              self.assertIn("distance 2.07 mi", report(summarise(parse_track(WALK)), True))

          def test_empty_track(self):
              summary = summarise(parse_track("time,lat,lon,ele\n"))
              self.assertEqual((summary.distance, summary.elapsed, summary.ascent), (0, 0, 0))

          def test_bad_position(self):
              with self.assertRaisesRegex(ValueError, "line 2"):
                  parse_track("time,lat,lon,ele\n2025-05-10T08:00:00,95,8,\n")
  plant:
    trail/timing.py:
      - { old: "(b.time - a.time).total_seconds()", new: "(b.time - a.time).seconds" }
  tests: |
    from trail import parse_track, summarise
    def track(*rows):
        return "time,lat,lon,ele\n" + "".join(f"2025-06-{time}:00,{lat},8,500\n" for time, lat in rows)
    race = track(("07T06:00", 46), ("07T20:00", 46.7), ("08T11:42", 47.45))
    same(run("-m", "trail", scratch(race))[1][1:3], ["elapsed 29:42:00", "moving 29:42:00"])
    same(summarise(parse_track(track(("07T06:00", 46), ("08T06:00", 46.5)))).elapsed, 86400)
    same(summarise(parse_track(track(("07T23:00", 46), ("08T01:00", 46.1)))).elapsed, 7200)
    trek = summarise(parse_track(track(("01T08:00", 46), ("01T10:00", 46.1), ("03T10:10", 46.11), ("03T11:10", 46.15))))
    same((trek.elapsed, trek.moving), (51 * 3600 + 600, 3 * 3600))

- name: bug-25
  language: javascript
  idea: >-
    Some of the links to other websites in my posts give a 404. When I hover over a broken one, it has my own blog's
    /blog/ stuck in front of the https address. I can't see a pattern: in a list of four references, two work and two
    don't, and when I deleted one that worked, the broken one after it started working. Links to other sites should
    come out just as I typed them.
  repository: &quill
    README.md: |
      # quill

      Builds a static blog from a folder of posts: `node src/cli.js posts public --base=/blog/`. In code,
      `build(sources, options)` takes an object of file names and texts, and returns an object of paths and texts.

          ---
          title: First frost
          date: 2025-01-05
          ---
          Paragraphs are separated by blank lines. They can have **bold text** and [links](about.html).

      All other text is shown as written. A post with `draft: true` is left out. A link to a full address (`https:`,
      `mailto:` and so on) or to a `#fragment` is kept as it is. Any other link gets the base in front.

      | Output | Content |
      | --- | --- |
      | `posts/NAME.html` | One post |
      | `index.html`, `page-2.html`, ... | All posts, newest first, `perPage` on each page, with Newer and Older links |
      | `archive.html` | All posts by year, oldest first |
      | `feed.json` | The newest `feedSize` posts, newest first |

      The options and their defaults are `title` (Blog), `base` (/), `perPage` (5) and `feedSize` (10).

      Run the tests with `node --test`.
    package.json: |
      { "name": "quill", "version": "0.4.0", "type": "module", "main": "src/index.js", "scripts": { "test": "node --test" } }
    src/index.js: |
      import { feed } from "./feed.js";
      import { archivePage, indexPages, postPage } from "./pages.js";
      import { readPosts } from "./posts.js";

      const DEFAULTS = { title: "Blog", base: "/", perPage: 5, feedSize: 10 };

      export function build(sources, options = {}) {
        const site = { ...DEFAULTS, ...options };
        if (!site.base.endsWith("/")) site.base += "/";
        const posts = readPosts(sources);
        return {
          ...Object.fromEntries(posts.map((post) => [post.path, postPage(post, site)])),
          ...indexPages(posts, site),
          "archive.html": archivePage(posts, site),
          "feed.json": feed(posts, site),
        };
      }
    src/cli.js: |
      import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
      import { dirname, join } from "node:path";
      import { parseArgs } from "node:util";
      import { build } from "./index.js";

      try {
        const options = { base: { type: "string" }, title: { type: "string" } };
        const { values, positionals } = parseArgs({ options, allowPositionals: true });
        if (positionals.length !== 2) throw new Error("give the folder of posts and the output folder");
        const [from, to] = positionals;
        const names = readdirSync(from).filter((name) => name.endsWith(".md"));
        const sources = Object.fromEntries(names.map((name) => [name, readFileSync(join(from, name), "utf8")]));
        for (const [path, text] of Object.entries(build(sources, values))) {
          mkdirSync(dirname(join(to, path)), { recursive: true });
          writeFileSync(join(to, path), text);
        }
      } catch (error) {
        console.error(`quill: ${error.message}`);
        process.exitCode = 1;
      }
    src/posts.js: |
      const HEADER = /^---\n([\s\S]*?)\n---(?:\n|$)/;

      function field(line) {
        const [key, ...rest] = line.split(":");
        return [key.trim(), rest.join(":").trim()];
      }

      function parsePost(name, source) {
        const text = source.replaceAll("\r\n", "\n");
        const header = HEADER.exec(text);
        if (!header) throw new Error(`${name} has no header`);
        const { title, date, draft } = Object.fromEntries(header[1].split("\n").map(field));
        if (!title || !/^\d{4}-\d\d-\d\d$/.test(date)) throw new Error(`${name} needs a title and a date`);
        const path = `posts/${name.replace(/\.md$/, "")}.html`;
        return { path, title, date, draft: draft === "true", body: text.slice(header[0].length) };
      }

      /** The published posts, newest first. */
      export function readPosts(sources) {
        return Object.entries(sources)
          .map(([name, source]) => parsePost(name, source))
          .filter((post) => !post.draft)
          .sort((a, b) => b.date.localeCompare(a.date) || a.path.localeCompare(b.path));
      }
    src/urls.js: |
      const SCHEME = /^[a-z][a-z\d+.-]*:/i;

      export function resolve(target, base) {
        if (target.startsWith("#") || SCHEME.test(target)) return target;
        return base + target.replace(/^\//, "");
      }
    src/markup.js: |
      import { resolve } from "./urls.js";

      const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

      export const escapeHtml = (text) => text.replace(/[&<>"]/g, (character) => ENTITIES[character]);

      function inline(text, base) {
        return escapeHtml(text)
          .replace(/\*\*(.+?)\*\*/g, "<strong>$1</strong>")
          .replace(/\[([^\]]+)\]\(([^)\s]+)\)/g, (_, label, target) => `<a href="${resolve(target, base)}">${label}</a>`);
      }

      export function toHtml(body, base) {
        return body
          .split(/\n\s*\n/)
          .filter((paragraph) => paragraph.trim())
          .map((paragraph) => `<p>${inline(paragraph.trim(), base)}</p>`)
          .join("\n");
      }
    src/layout.js: |
      import { escapeHtml } from "./markup.js";

      const PAGE = `<!doctype html>
      <meta charset="utf-8">
      <title>{{title}}</title>
      <header><a href="{{home}}">{{site}}</a></header>
      <main>
      {{content}}
      </main>
      `;

      export function layout(title, content, site) {
        const slots = { title: escapeHtml(title), home: escapeHtml(site.base), site: escapeHtml(site.title), content };
        return PAGE.replace(/\{\{(\w+)\}\}/g, (_, name) => slots[name]);
      }
    src/pages.js: |
      import { layout } from "./layout.js";
      import { escapeHtml, toHtml } from "./markup.js";

      const link = (path, label, site) => `<a href="${escapeHtml(site.base + path)}">${escapeHtml(label)}</a>`;
      const list = (posts, site) => `<ul>${posts.map((post) => `<li>${link(post.path, post.title, site)}</li>`).join("")}</ul>`;
      const indexPath = (number) => (number === 1 ? "index.html" : `page-${number}.html`);

      export function postPage(post, site) {
        const heading = `<h1>${escapeHtml(post.title)}</h1>\n<time>${post.date}</time>`;
        return layout(post.title, `${heading}\n${toHtml(post.body, site.base)}`, site);
      }

      export function indexPages(posts, site) {
        const count = Math.max(1, Math.ceil(posts.length / site.perPage));
        const pages = {};
        for (let number = 1; number <= count; number++) {
          const parts = [list(posts.slice((number - 1) * site.perPage, number * site.perPage), site)];
          if (number > 1) parts.push(link(indexPath(number - 1), "Newer", site));
          if (number < count) parts.push(link(indexPath(number + 1), "Older", site));
          pages[indexPath(number)] = layout(site.title, parts.join("\n"), site);
        }
        return pages;
      }

      export function archivePage(posts, site) {
        const years = new Map();
        for (const post of [...posts].reverse()) {
          const year = post.date.slice(0, 4);
          years.set(year, [...(years.get(year) ?? []), post]);
        }
        const sections = [...years].map(([year, ofYear]) => `<h2>${year}</h2>\n${list(ofYear, site)}`);
        return layout("Archive", sections.join("\n"), site);
      }
    src/feed.js: |
      import { toHtml } from "./markup.js";

      export function feed(posts, site) {
        const items = posts.slice(0, site.feedSize).map((post) => ({
          id: post.path,
          url: site.base + post.path,
          title: post.title,
          date_published: `${post.date}T00:00:00Z`,
          content_html: toHtml(post.body, site.base),
        }));
        return JSON.stringify({ title: site.title, items }, null, 2);
      }
    test/build.test.js: |
      import assert from "node:assert/strict";
      import { test } from "node:test";
      import { build } from "../src/index.js";

      const post = (title, date, body = "Text.", more = "") => `---\ntitle: ${title}\ndate: ${date}\n${more}---\n${body}\n`;

      test("a post has paragraphs, bold text and links", () => {
        const site = build({ "a.md": post("Tea & cake", "2025-01-05", "**Hot** tea\n\n[Me](/about.html)") }, { base: "/blog" });
        assert.match(site["posts/a.html"], /<h1>Tea &amp; cake<\/h1>/);
        assert.match(site["posts/a.html"], /<p><strong>Hot<\/strong> tea<\/p>\n<p><a href="\/blog\/about.html">Me<\/a><\/p>/);
      });

      test("the index is newest first, and the archive is oldest first", () => {
        const site = build({ "a.md": post("Autumn", "2024-10-01"), "b.md": post("Spring", "2025-04-01") }, { perPage: 1 });
        assert.match(site["index.html"], /Spring.*Older/s);
        assert.match(site["page-2.html"], /Autumn.*Newer/s);
        assert.match(site["archive.html"], /2024.*Autumn.*2025.*Spring/s);
      });

      test("drafts are left out", () => {
        const site = build({ "a.md": post("Done", "2025-01-05"), "b.md": post("Soon", "2025-01-06", "", "draft: true\n") });
        assert.equal(site["posts/b.html"], undefined);
        assert.deepEqual(JSON.parse(site["feed.json"]).items.map((item) => item.title), ["Done"]);
      });

      test("a post needs a header", () => {
        assert.throws(() => build({ "a.md": "Text." }), /a.md has no header/);
      });
  plant:
    src/urls.js:
      - { old: "*:/i;", new: "*:/gi;" }
  tests: |
    const { build } = await import("./src/index.js");
    const targets = (html) => [...html.matchAll(/href="([^"]*)">ref</g)].map((match) => match[1]);
    function check(links, base, wanted = links) {
      const body = links.map((link) => `[ref](${link})`).join("\n");
      const site = build({ "a.md": `---\ntitle: A\ndate: 2025-01-05\n---\n${body}\n` }, { base });
      same(targets(site["posts/a.html"]), wanted);
      same(targets(JSON.parse(site["feed.json"]).items[0].content_html), wanted);
    }
    check(["a", "b", "c", "d"].map((name) => `https://${name}.example/`), "/blog/");
    check(["mailto:ann@a.example", "mailto:ben@a.example", "http://b.example/x", "ftp://c.example/y"], "/");
    check(["https://a.example/", "#top", "https://b.example/", "about.html"], "/notes/", ["https://a.example/", "#top", "https://b.example/", "/notes/about.html"]);

- name: bug-26
  language: python
  idea: |-
    Retention for one dataset depends on where its section is in the config

        [scratch]
        daily = 1

        [photos]
        monthly = 24

    With this, the plan only keeps one daily snapshot of photos. I never set daily for photos, so it should get the
    default of 7. Moving [photos] above [scratch] gives photos its 7, but then scratch keeps two years of monthlies.
    Glad I read the plan before piping it into anything.
  repository: &snapkeep
    README.md: |
      # snapkeep

      Plans which backup snapshots to delete. It deletes nothing itself. A listing has one snapshot on each line, in any
      order: the dataset, `@`, and the time. Add `hold` to keep a snapshot whatever the policy says.

          photos@2025-03-03T02:00
          photos@2025-03-04T02:00 hold

      The config has a section for each dataset. A setting that a section leaves out has its default, and a dataset with
      no section has all the defaults. A setting of 0 turns its rule off.

          [photos]
          daily = 14

      | Setting | Default | Keeps |
      | --- | --- | --- |
      | last | 1 | The N newest snapshots |
      | daily | 7 | The newest snapshot of each of the last N days that have one |
      | weekly | 4 | The same for weeks, which run from Monday to Sunday |
      | monthly | 6 | The same for calendar months |

      The rules are independent, and a snapshot stays if any of them keeps it. A section also covers the datasets nested
      in it, so `[home]` covers `home/ann`. If several sections cover a dataset, only the most specific one applies.

      `python3 -m snapkeep listing.txt --config keep.ini` prints the snapshots to delete, by dataset and oldest first. In
      code, `plan(listing, config)` takes the two texts and returns the names in `.keep` and `.delete`, in the same order.

      Run the tests with `python3 -m unittest`.
    .gitignore: |
      __pycache__/
    snapkeep/__init__.py: |
      from .planner import Plan, plan

      __all__ = ["Plan", "plan"]
    snapkeep/__main__.py: |
      import argparse
      import sys
      from pathlib import Path

      from .planner import plan


      def main():
          parser = argparse.ArgumentParser(prog="snapkeep", description="Prints the snapshots to delete.")
          parser.add_argument("listing", type=Path)
          parser.add_argument("--config", type=Path)
          args = parser.parse_args()
          try:
              config = args.config.read_text(encoding="utf-8") if args.config else ""
              result = plan(args.listing.read_text(encoding="utf-8"), config)
          except (OSError, ValueError) as error:
              sys.exit(f"snapkeep: {error}")
          for name in result.delete:
              print(name)


      if __name__ == "__main__":
          main()
    snapkeep/listing.py: |
      from dataclasses import dataclass
      from datetime import datetime


      @dataclass(frozen=True)
      class Snapshot:
          name: str
          dataset: str
          time: datetime
          held: bool


      def parse_snapshot(line):
          name, *flags = line.split()
          dataset, _, stamp = name.partition("@")
          if not dataset or not stamp or flags not in ([], ["hold"]):
              raise ValueError(f"not a snapshot: {line}")
          return Snapshot(name, dataset, datetime.fromisoformat(stamp), bool(flags))


      def parse_listing(text):
          """The snapshots of each dataset."""
          datasets = {}
          for line in text.splitlines():
              if line.strip():
                  snapshot = parse_snapshot(line)
                  datasets.setdefault(snapshot.dataset, []).append(snapshot)
          return datasets
    snapkeep/config.py: |
      import configparser

      DEFAULTS = {"last": 1, "daily": 7, "weekly": 4, "monthly": 6}


      def read_policy(section):
          policy = dict(DEFAULTS)
          for key, value in section.items():
              if key not in DEFAULTS:
                  raise ValueError(f"[{section.name}] has an unknown setting: {key}")
              if not value.isdecimal():
                  raise ValueError(f"[{section.name}] {key} must be a whole number")
              policy[key] = int(value)
          return policy


      def parse_config(text):
          parser = configparser.ConfigParser(interpolation=None)
          try:
              parser.read_string(text)
          except configparser.Error as error:
              raise ValueError(str(error)) from error
          return {name: read_policy(parser[name]) for name in parser.sections()}
    snapkeep/datasets.py: |
      from .config import DEFAULTS


      def covers(section, dataset):
          return dataset == section or dataset.startswith(section + "/")


      def policy_for(dataset, policies):
          sections = [section for section in policies if covers(section, dataset)]
          return policies[max(sections, key=len)] if sections else DEFAULTS
    snapkeep/rules.py: |
      # Snapshots with equal keys are in the same period.
      PERIODS = {
          "last": lambda time: time,
          "daily": lambda time: time.date(),
          "weekly": lambda time: time.isocalendar()[:2],
          "monthly": lambda time: (time.year, time.month),
      }


      def newest_per_period(snapshots, period, count):
          newest = {}
          for snapshot in sorted(snapshots, key=lambda each: each.time, reverse=True):
              newest.setdefault(period(snapshot.time), snapshot)
          return list(newest.values())[:count]


      def kept(snapshots, policy):
          keep = {snapshot for snapshot in snapshots if snapshot.held}
          for rule, count in policy.items():
              keep.update(newest_per_period(snapshots, PERIODS[rule], count))
          return keep
    snapkeep/planner.py: |
      from dataclasses import dataclass, field

      from .config import parse_config
      from .datasets import policy_for
      from .listing import parse_listing
      from .rules import kept


      @dataclass
      class Plan:
          keep: list = field(default_factory=list)
          delete: list = field(default_factory=list)


      def plan(listing, config=""):
          policies = parse_config(config)
          result = Plan()
          for dataset, snapshots in sorted(parse_listing(listing).items()):
              keep = kept(snapshots, policy_for(dataset, policies))
              for snapshot in sorted(snapshots, key=lambda each: each.time):
                  (result.keep if snapshot in keep else result.delete).append(snapshot.name)
          return result
    tests/__init__.py: ""
    tests/test_plan.py: |
      import unittest

      from snapkeep import plan


      def march(dataset, *days):
          return [f"{dataset}@2025-03-{day:02}T02:00" for day in days]


      def section(name, last=0, daily=0, weekly=0, monthly=0):
          return f"[{name}]\nlast = {last}\ndaily = {daily}\nweekly = {weekly}\nmonthly = {monthly}\n"


      class PlanTest(unittest.TestCase):
          def test_daily(self):
              result = plan("\n".join(march("db", 5, 3, 9, 4)), section("db", daily=2))
              self.assertEqual((result.keep, result.delete), (march("db", 5, 9), march("db", 3, 4)))

          def test_weekly(self):
              result = plan("\n".join(march("db", *range(1, 19))), section("db", weekly=3))
              self.assertEqual(result.keep, march("db", 9, 16, 18))

          def test_hold(self):
              result = plan("db@2025-03-01T02:00 hold\n" + "\n".join(march("db", 2, 3)), section("db", last=1))
              self.assertEqual(result.delete, march("db", 2))

          def test_nested_dataset(self):
              result = plan("\n".join(march("home/ann", 1, 2, 3)), section("home", last=2))
              self.assertEqual(result.delete, march("home/ann", 1))

          def test_unknown_setting(self):
              with self.assertRaisesRegex(ValueError, "dayly"):
                  plan("", "[db]\ndayly = 3\n")
  plant:
    snapkeep/config.py:
      - { old: "policy = dict(DEFAULTS)", new: "policy = DEFAULTS" }
  tests: |
    from snapkeep import plan
    def march(dataset, *days):
        return [f"{dataset}@2025-03-{day:02}T02:00" for day in days]
    def listing(*datasets):
        return "\n".join(name for dataset in datasets for name in march(dataset, *range(10, 17)))
    week = range(10, 17)
    for config in ("[scratch]\ndaily = 1\n[photos]\nmonthly = 24\n", "[photos]\nmonthly = 24\n[scratch]\ndaily = 1\n"):
        same(plan(listing("photos", "scratch"), config).keep, march("photos", *week) + march("scratch", 16))
    same(plan(listing("a", "b", "c"), "[a]\ndaily = 2\n[b]\ndaily = 0\nlast = 3\n").keep, march("a", 15, 16) + march("b", 14, 15, 16) + march("c", *week))
    same(plan(listing("a")).delete, [])
    same(run("-m", "snapkeep", scratch(listing("db", "mail")), "--config", scratch("[mail]\ndaily = 6\n")), (0, march("mail", 10)))

- name: bug-27
  language: javascript
  idea: >-
    A reader emailed to ask if I had stopped writing, because her feed reader has shown nothing new for months. I
    checked and she's right. I have 14 posts, and the feed has the first ten I ever wrote, starting with my hello world.
    It should have the ten latest, newest on top. The home page is fine.
  repository: *quill
  plant:
    src/pages.js:
      - { old: "[...posts].reverse()", new: "posts.reverse()" }
  tests: |
    const { build } = await import("./src/index.js");
    const blog = (days, options) =>
      build(Object.fromEntries(days.map((day) => [`p${day}.md`, `---\ntitle: Day ${day}\ndate: 2025-01-${String(day).padStart(2, "0")}\n---\nText.\n`])), options);
    const days = (text) => [...text.matchAll(/Day (\d+)/g)].map((match) => Number(match[1]));
    const inFeed = (site) => JSON.parse(site["feed.json"]).items.flatMap((item) => days(item.title));
    same(inFeed(blog(Array.from({ length: 14 }, (_, at) => at + 1))), [14, 13, 12, 11, 10, 9, 8, 7, 6, 5]);
    same(inFeed(blog([3, 20, 11])), [20, 11, 3]);
    const site = blog([9, 30, 2, 17], { feedSize: 2 });
    same([inFeed(site), days(site["index.html"]), days(site["archive.html"])], [[30, 17], [30, 17, 9, 2], [2, 9, 17, 30]]);

- name: bug-28
  language: python
  idea: |-
    We're comparing this against our current backend before switching, and the distances don't agree. Smallest case I
    could get it down to:

    ```python
    >>> from trail import parse_track, summarise
    >>> text = "time,lat,lon,ele\n2025-05-10T08:00:00,60,10.0,\n2025-05-10T09:00:00,60,10.1,\n"
    >>> round(summarise(parse_track(text)).distance)
    10590
    ```

    PostGIS on a sphere gives 5560 m for those two points. Other tracks are off by different amounts, some too long and
    some too short, and a few match to the metre.
  repository: *trail
  plant:
    trail/geo.py:
      - { old: "cos(radians(a.lat)) * cos(radians(b.lat))", new: "cos(a.lat) * cos(b.lat)" }
  tests: |
    from trail import parse_track, summarise
    def metres(*places):
        rows = "".join(f"2025-05-10T{8 + at:02}:00:00,{lat},{lon},\n" for at, (lat, lon) in enumerate(places))
        return round(summarise(parse_track("time,lat,lon,ele\n" + rows)).distance)
    same(metres((60, 10), (60, 10.1)), 5560)
    same(metres((-45, 170), (-45, 170.1)), 7863)
    same(metres((0, 30), (0, 30.1), (0.1, 30.1)), 22239)
    same(metres((0, 0), (45, 90)), 10007543)

- name: bug-29
  language: python
  idea: >-
    We lost restore points for `dbarchive` last night. It has no section in our config, so it should be on the default
    retention, and it was until yesterday. The only change since then is that a colleague added a section with very
    short retention for `db`, which is a separate, throwaway dataset. The nightly plan then listed nearly every dbarchive
    snapshot for deletion. `mail` has no section either and was not affected.
  repository: *snapkeep
  plant:
    snapkeep/datasets.py:
      - { old: 'dataset.startswith(section + "/")', new: "dataset.startswith(section)" }
  tests: |
    from snapkeep import plan
    def count(dataset, config):
        return len(plan("\n".join(f"{dataset}@2025-03-{day}T02:00" for day in range(10, 17)), config).keep)
    same([count(name, "[db]\ndaily = 1\n") for name in ("db", "dbarchive", "mail", "db/logs", "db-old", "db2/logs")], [1, 7, 7, 1, 7, 7])
    homes = "[home]\ndaily = 4\n[home/ann]\ndaily = 2\n"
    same([count(name, homes) for name in ("home/ann", "home/anna", "home/ann/mail", "homework")], [2, 4, 2, 7])

- name: bug-30
  language: javascript
  idea: |-
    title gets truncated

    ```js
    build({ "dune.md": "---\ntitle: Review: Dune\ndate: 2025-02-01\n---\nLong.\n" })["posts/dune.html"]
    ```

    has `<h1>Review</h1>`, expected `<h1>Review: Dune</h1>`. Same in the index and the feed. node 20, no error or warning.
  repository: *quill
  plant:
    src/posts.js:
      - { old: 'line.split(":");', new: 'line.split(":", 2);' }
  tests: |
    const { build } = await import("./src/index.js");
    for (const title of ["Review: Dune", "The 7:45 to Leeds", "Notes: part 2: std::vector", "To do:", "Plain"]) {
      const site = build({ "a.md": `---\ntitle: ${title}\ndate: 2025-02-01\n---\nLong.\n` });
      same(site["posts/a.html"].match(/<h1>(.*)<\/h1>/)[1], title);
      same(site["index.html"].includes(`>${title}</a>`), true);
      same(JSON.parse(site["feed.json"]).items[0].title, title);
    }

- name: bug-31
  language: python
  idea: |-
    Ascent too low on coastal walks

    I did the path from the beach up to the lighthouse and back down to the beach. My phone only logs a point now and
    then, and the elevations it recorded are 0, 35, 80, 42, 0. The summary says ascent 45 m and descent 38 m. Surely
    both should be 80 m? My walks inland have always looked right.
  repository: *trail
  plant:
    trail/elevation.py:
      - { old: "if point.ele is not None]", new: "if point.ele]" }
  tests: |
    from trail import parse_track, summarise
    def track(*heights):
        return "time,lat,lon,ele\n" + "".join(f"2025-05-10T{8 + at:02}:00:00,50.{at},-5,{height}\n" for at, height in enumerate(heights))
    def climb(*heights):
        summary = summarise(parse_track(track(*heights)))
        return summary.ascent, summary.descent
    same(run("-m", "trail", scratch(track(0, 35, 80, 42, 0)))[1][3:], ["ascent 80 m", "descent 80 m"])
    same([climb(20, "0.0", 30), climb(-6, 0), climb(0, 2, 0)], [(30, 20), (6, 0), (0, 0)])
    same([climb(50, "", 60), climb("", 12, "", 0)], [(10, 0), (0, 12)])

- name: bug-32
  language: python
  idea: |-
    Fewer weeklies than configured since the holidays

    Setup: one snapshot every night, weekly = 4, the other rules set to 0.
    Plan run on Sunday 12 January 2025 keeps: 29 Dec, 31 Dec, 5 Jan, 12 Jan.
    Should keep: 22 Dec, 29 Dec, 5 Jan, 12 Jan.

    The 31st was a Tuesday, so I don't see why it is there, and it cost us the oldest week. All autumn it kept four Sundays
    as it should.
  repository: *snapkeep
  plant:
    snapkeep/rules.py:
      - { old: "time.isocalendar()[:2]", new: "(time.year, time.isocalendar()[1])" }
  tests: |
    from datetime import date, timedelta
    from snapkeep import plan
    def weeklies(days, count):
        listing = "\n".join(f"db@{day}T02:00" for day in days)
        return [name[3:13] for name in plan(listing, f"[db]\nlast = 0\ndaily = 0\nweekly = {count}\nmonthly = 0\n").keep]
    def nightly(*end):
        return [date(*end) - timedelta(days) for days in range(40)]
    same(weeklies(nightly(2025, 1, 12), 4), ["2024-12-22", "2024-12-29", "2025-01-05", "2025-01-12"])
    same(weeklies(nightly(2021, 1, 6), 3), ["2020-12-27", "2021-01-03", "2021-01-06"])
    same(weeklies(["2024-01-03", "2024-12-30"], 2), ["2024-01-03", "2024-12-30"])
    same(weeklies(["2024-03-06", "2025-03-05"], 2), ["2024-03-06", "2025-03-05"])

- name: bug-33
  language: javascript
  idea: >-
    You can't get to my earliest posts by clicking Older. I have 12 posts and the default settings. The second page ends
    with no Older link, so the two oldest aren't listed on any page, though they do open from the archive. There ought
    to be a third page with those two on it.
  repository: *quill
  plant:
    src/pages.js:
      - { old: "Math.ceil(posts.length", new: "Math.round(posts.length" }
  tests: |
    const { build } = await import("./src/index.js");
    function pages(count, options) {
      const sources = Array.from({ length: count }, (_, at) => [`p${at}.md`, `---\ntitle: Post ${at + 1}\ndate: ${2001 + at}-01-05\n---\nText.\n`]);
      const site = build(Object.fromEntries(sources), options);
      const found = [];
      for (let path = "index.html"; path && found.length < 20; path = site[path].match(/href="\/([^"]*)">Older</)?.[1])
        found.push([...site[path].matchAll(/>Post (\d+)</g)].map((match) => Number(match[1])));
      return found;
    }
    same(pages(12), [[12, 11, 10, 9, 8], [7, 6, 5, 4, 3], [2, 1]]);
    same(pages(4, { perPage: 3 }), [[4, 3, 2], [1]]);
    same([2, 5, 6, 10, 14, 16].map((count) => pages(count).map((page) => page.length)), [[2], [5], [5, 1], [5, 5], [5, 5, 4], [5, 5, 5, 1]]);

- name: bug-34
  language: python
  idea: |-
    ### Steps to reproduce

    Save this as `hill.csv`:

    ```csv
    time,lat,lon,ele
    2025-08-02T07:00:00,44.270,-71.250,620
    2025-08-02T10:30:00,44.270,-71.303,1917
    2025-08-02T11:30:00,44.258,-71.319,1530
    ```

    and run `python3 -m trail hill.csv --miles`.

    ### Expected behaviour

    ```
    distance 3.77 mi
    elapsed 4:30:00
    moving 4:30:00
    ascent 4255 ft
    descent 1270 ft
    ```

    ### Actual behaviour

    The first three lines are right, but the last two are `ascent 395 ft` and `descent 118 ft`. My legs disagree.
  repository: *trail
  plant:
    trail/report.py:
      - { old: "metres / FOOT", new: "metres * FOOT" }
  tests: |
    def figures(heights, *flags):
        rows = "".join(f"2025-08-02T{7 + at:02}:00:00,44.{at},-71,{height}\n" for at, height in enumerate(heights))
        return run("-m", "trail", scratch("time,lat,lon,ele\n" + rows), *flags)[1]
    same(figures([620, 1917, 1530], "--miles")[3:], ["ascent 4255 ft", "descent 1270 ft"])
    same(figures([100, 404.8, 374.32], "--miles")[3:], ["ascent 1000 ft", "descent 100 ft"])
    same(figures([50, 40], "--miles"), ["distance 6.91 mi", "elapsed 1:00:00", "moving 1:00:00", "ascent 0 ft", "descent 33 ft"])
    same(figures([620, 1917, 1530])[3:], ["ascent 1297 m", "descent 387 m"])

- name: bug-35
  language: javascript
  idea: |-
    Dollar signs go missing

    I write about shell scripting, and a reader pointed out that one of my tips is wrong on the site. It's right in my
    source, and oddly it's right in the feed too.

        const source = "---\ntitle: Tips\ndate: 2025-03-09\n---\nRun echo $$ to see the PID.\n";
        const page = build({ "tips.md": source })["posts/tips.html"];
        console.log(page.match(/<p>.*<\/p>/)[0]);

    This prints

        <p>Run echo $ to see the PID.</p>

    where I'd expect

        <p>Run echo $$ to see the PID.</p>

    Things like $HOME come through fine. I shouldn't have to escape anything in plain text, should I?
  repository: *quill
  plant:
    src/layout.js:
      - old: 'PAGE.replace(/\{\{(\w+)\}\}/g, (_, name) => slots[name])'
        new: "Object.entries(slots).reduce((page, [name, value]) => page.replace(`{{${name}}}`, value), PAGE)"
  tests: |
    const { build } = await import("./src/index.js");
    const blog = (title, body, options) => build({ "a.md": `---\ntitle: ${title}\ndate: 2025-03-09\n---\n${body}\n` }, options);
    for (const body of ["Run echo $$ to see the PID.", "Set IFS=$'x' first.", "Perl has $` too.", "$$$$ and $HOME and $1"]) {
      const site = blog("Tips", body);
      same(site["posts/a.html"].match(/<p>(.*)<\/p>/s)[1], body);
      same(JSON.parse(site["feed.json"]).items[0].content_html, `<p>${body}</p>`);
    }
    const site = blog("Dinner for $$$", "Text.", { title: "Save $$" });
    same(site["posts/a.html"].match(/<title>(.*)<\/title>/)[1], "Dinner for $$$");
    for (const path of ["index.html", "archive.html"])
      same([site[path].includes(">Dinner for $$$</a>"), site[path].includes(">Save $$</a>")], [true, true]);

- name: bug-36
  language: python
  idea: |-
    Override for a child dataset has no effect. Here's a failing test, feel free to take it:

    ```python
    from snapkeep import plan

    CONFIG = """
    [vm]
    daily = 1

    [vm/billing]
    daily = 3
    """

    def test_billing_keeps_three_days():
        listing = "\n".join(f"vm/billing@2025-04-{day}T01:00" for day in (14, 15, 16, 17))
        assert plan(listing, CONFIG).delete == ["vm/billing@2025-04-14T01:00"]
    ```

    What I actually get in `.delete` is the 14th, the 15th and the 16th.
  repository: *snapkeep
  plant:
    snapkeep/datasets.py:
      - { old: "max(sections, key=len)", new: "sections[0]" }
  tests: |
    from itertools import permutations
    from snapkeep import plan
    def count(dataset, config):
        return len(plan("\n".join(f"{dataset}@2025-04-{day}T01:00" for day in range(14, 21)), config).keep)
    same(plan("\n".join(f"vm/billing@2025-04-{day}T01:00" for day in (14, 15, 16, 17)), "[vm]\ndaily = 1\n[vm/billing]\ndaily = 3\n").delete, ["vm/billing@2025-04-14T01:00"])
    for sections in permutations(["[srv]\ndaily = 4\n", "[srv/www]\ndaily = 6\n", "[srv/www/cache]\ndaily = 2\n"]):
        names = ("srv", "srv/git", "srv/www", "srv/www/img", "srv/www/cache", "srv/www/cache/old")
        same([count(name, "".join(sections)) for name in names], [4, 4, 6, 6, 2, 2])
    same(count("vm/web", "[vm]\ndaily = 1\n[vm/web]\nmonthly = 2\n"), 7)

- name: bug-37
  language: javascript
  idea: >-
    bold runs on too far?
    `JSON.parse(build({"a.md": "---\ntitle: Bread\ndate: 2025-04-02\n---\nMix **flour** and **water** well."})["feed.json"]).items[0].content_html`
    gives me `<p>Mix <strong>flour** and **water</strong> well.</p>` instead of
    `<p>Mix <strong>flour</strong> and <strong>water</strong> well.</p>`, looks the same on the post page
  repository: *quill
  plant:
    src/markup.js:
      - { old: "(.+?)", new: "(.+)" }
  tests: |
    const { build } = await import("./src/index.js");
    function check(body, wanted) {
      const site = build({ "a.md": `---\ntitle: Bread\ndate: 2025-04-02\n---\n${body}\n` });
      same(JSON.parse(site["feed.json"]).items[0].content_html, `<p>${wanted}</p>`);
      same(site["posts/a.html"].match(/<p>(.*)<\/p>/)[1], wanted);
    }
    check("Mix **flour** and **water** well.", "Mix <strong>flour</strong> and <strong>water</strong> well.");
    check("**a**, **b c**, **d**", "<strong>a</strong>, <strong>b c</strong>, <strong>d</strong>");
    check("**See** [this](x.html) **now**", '<strong>See</strong> <a href="/x.html">this</a> <strong>now</strong>');
    check("Only **one thing** here.", "Only <strong>one thing</strong> here.");

- name: bug-38
  language: python
  idea: |-
    Hello,

    We use your library to process vehicle logs. Our loggers write local time with the UTC offset, and a trip that
    crossed from Portugal into Spain came out an hour too long. I have reduced it to two points:

    >>> import trail
    >>> rows = ["time,lat,lon,ele", "2025-06-03T09:50:00+01:00,38.88,-7.16,", "2025-06-03T11:10:00+02:00,38.88,-6.97,"]
    >>> trail.summarise(trail.parse_track("\n".join(rows))).elapsed
    4800.0

    The drive took twenty minutes, so the result should be 1200.0. The log of the return trip is not accepted at all,
    although its points are in the correct order.

    Kind regards,
    Inês
  repository: *trail
  plant:
    trail/points.py:
      - { old: 'datetime.fromisoformat(row["time"])', new: 'datetime.fromisoformat(row["time"][:19])' }
  tests: |
    from trail import parse_track, summarise
    def track(*times):
        return "time,lat,lon,ele\n" + "".join(f"2025-{time},38.{at},-7,\n" for at, time in enumerate(times))
    def seconds(*times):
        summary = summarise(parse_track(track(*times)))
        return summary.elapsed, summary.moving
    same(seconds("06-03T09:50:00+01:00", "06-03T11:10:00+02:00"), (1200, 1200))
    same(seconds("06-03T17:00:00+02:00", "06-03T16:25:00+01:00"), (1500, 1500))
    same(seconds("06-03T08:00:00+05:30", "06-03T09:00:00+05:45"), (2700, 2700))
    same(seconds("06-03T08:00:00", "06-03T08:30:00"), (1800, 1800))
    same(run("-m", "trail", scratch(track("03-09T01:45:00-05:00", "03-09T03:15:00-04:00")))[1][1], "elapsed 0:30:00")

- name: bug-39
  language: python
  idea: |-
    [data loss] plan deletes the most recent snapshot

    Started after we went from nightly to three a day. No config, all defaults.

    $ cat snaps.txt
    pg@2025-05-06T06:00
    pg@2025-05-06T14:00
    pg@2025-05-06T22:00
    $ python3 -m snapkeep snaps.txt
    pg@2025-05-06T14:00
    pg@2025-05-06T22:00

    It should print the 06:00 and 14:00 ones and leave 22:00 alone. I've disabled the cron job for now.
  repository: *snapkeep
  plant:
    snapkeep/rules.py:
      - { old: "key=lambda each: each.time, reverse=True", new: "key=lambda each: each.time.date(), reverse=True" }
  tests: |
    from itertools import permutations
    from snapkeep import plan
    def may(*times):
        return [f"pg@2025-05-{time}" for time in times]
    def only(rule, count):
        return "[pg]\n" + "".join(f"{each} = {count if each == rule else 0}\n" for each in ("last", "daily", "weekly", "monthly"))
    same(run("-m", "snapkeep", scratch("\n".join(may("06T06:00", "06T14:00", "06T22:00")))), (0, may("06T06:00", "06T14:00")))
    for names in permutations(may("11T03:00", "11T19:30", "12T08:05", "12T08:40")):
        listing = "\n".join(names)
        same(plan(listing, only("last", 3)).delete, may("11T03:00"))
        same(plan(listing, only("daily", 2)).keep, may("11T19:30", "12T08:40"))
        same(plan(listing, only("weekly", 2)).keep, may("11T19:30", "12T08:40"))
        same(plan(listing, only("monthly", 1)).keep, may("12T08:40"))

- name: bug-40
  language: javascript
  idea: |-
    **Describe the bug**
    I finished a post and marked it as ready, but it never shows up on the site. The build reports no error.

    **To reproduce**
    ```js
    import { build } from "quill";

    const launch = `---
    title: We are live
    date: 2025-06-01
    draft: false
    ---
    At last.
    `;
    console.log(Object.keys(build({ "launch.md": launch })));
    // [ 'index.html', 'archive.html', 'feed.json' ]
    ```

    **Expected behavior**
    `posts/launch.html` is in that list too, and the other three mention the post.

    **Environment**
    quill 0.4.0, Node 20, macOS
  repository: *quill
  plant:
    src/posts.js:
      - { old: 'draft: draft === "true"', new: "draft: Boolean(draft)" }
  tests: |
    const { build } = await import("./src/index.js");
    const post = (title, day, more) => `---\n${more}title: ${title}\ndate: 2025-06-0${day}\n---\nText.\n`;
    same("posts/launch.html" in build({ "launch.md": "---\ntitle: We are live\ndate: 2025-06-01\ndraft: false\n---\nAt last.\n" }), true);
    const site = build({
      "a.md": post("Post A", 1, "draft: false\n"),
      "b.md": post("Post B", 2, "draft: true\n"),
      "c.md": post("Post C", 3, ""),
      "d.md": post("Post D", 4, "draft: false\n"),
    });
    const listed = (path) => [...site[path].matchAll(/Post ([A-D])/g)].map((match) => match[1]).join("");
    same(Object.keys(site).filter((path) => path.startsWith("posts/")).sort(), ["posts/a.html", "posts/c.html", "posts/d.html"]);
    same(["index.html", "archive.html", "feed.json"].map(listed), ["DCA", "ACD", "DCA"]);

- name: bug-41
  language: python
  idea: |-
    Can't load any of my runs since moving to Sydney

    ```sh
    printf 'time,lat,lon,ele\n2025-02-08T06:00:00,-33.86,151.21,5\n2025-02-08T06:06:00,-33.87,151.21,25\n' > run.csv
    python3 -m trail run.csv
    ```

    -> `trail: line 2: not a position: -33.86, 151.21`, exit status 1

    That is very much a position, I was standing on it. Should print the usual summary (distance 1.11 km, elapsed
    0:06:00 and so on). Is it the negative latitude? My old files from London still work. Rejecting coordinates that
    can't exist is fine, just not these.
  repository: *trail
  plant:
    trail/points.py:
      - { old: "abs(lon) > 180", new: "abs(lon) > 90" }
  tests: |
    from trail import parse_track, summarise
    def track(*places):
        return "time,lat,lon,ele\n" + "".join(f"2025-02-08T06:{6 * at:02}:00,{lat},{lon},5\n" for at, (lat, lon) in enumerate(places))
    status, lines = run("-m", "trail", scratch(track((-33.86, 151.21), (-33.87, 151.21))))
    same((status, lines[:2]), (0, ["distance 1.11 km", "elapsed 0:06:00"]))
    for lat, lon in [(35.68, 139.69), (37.77, -122.42), (-16.8, 179.99), (51.88, -176.65), (51.5, -0.12)]:
        same(round(summarise(parse_track(track((lat, lon), (lat + 0.01, lon)))).distance), 1112)
    for place in [(95, 8), (-120, 30), (10, 400), (10, -200)]:
        raises(ValueError, parse_track, track(place))

- name: bug-42
  language: python
  idea: |-
    Our listing goes through `column -t` so that people can read it, which means the holds are lined up with extra
    spaces. Another host separates them with a tab. Both used to work, and now neither does.

    Input (list.txt):

        web@2025-07-01T03:00       hold
        web@2025-07-01T09:00
        web@2025-07-01T15:00

    Command: python3 -m snapkeep list.txt
    Got:     snapkeep: not a snapshot: web@2025-07-01T03:00       hold
    Wanted:  web@2025-07-01T09:00

    The amount of whitespace before or after `hold` shouldn't matter. A misspelt flag should of course still be an error.
  repository: *snapkeep
  plant:
    snapkeep/listing.py:
      - { old: "line.split()", new: 'line.split(" ")' }
  tests: |
    from snapkeep import plan
    def listing(dataset, flag):
        return f"{dataset}@2025-07-01T03:00{flag}\n{dataset}@2025-07-01T09:00\n{dataset}@2025-07-01T15:00\n"
    same(run("-m", "snapkeep", scratch(listing("web", "       hold"))), (0, ["web@2025-07-01T09:00"]))
    for flag in (" hold", "  hold", "\thold", " \t hold", " hold  ", "\thold\t"):
        result = plan(listing("home/ann", flag))
        same((result.keep, result.delete), (["home/ann@2025-07-01T03:00", "home/ann@2025-07-01T15:00"], ["home/ann@2025-07-01T09:00"]))
    raises(ValueError, plan, listing("web", "   hodl"))

- name: bug-43
  language: javascript
  idea: |-
    One post out of about sixty gets a garbled URL, and I can't work out what is special about it. In the REPL:

    ```
    > const text = "---\ntitle: Timers\ndate: 2025-09-14\n---\nNo more cron.\n"
    > Object.keys(build({ "systemd-timers.md": text }))[0]
    'posts/syst-timers.md.html'
    ```

    Going by the README that should be `'posts/systemd-timers.html'`. I'd rather not rename the file, as other sites
    already link to the proper address.
  repository: *quill
  plant:
    src/posts.js:
      - { old: 'name.replace(/\.md$/, "")', new: 'name.replace(/.md/, "")' }
  tests: |
    const { build } = await import("./src/index.js");
    for (const name of ["systemd-timers", "cmd", "why-md5-is-broken", "amd-v1.2", "using.mdx", "plain"]) {
      const site = build({ [`${name}.md`]: "---\ntitle: Timers\ndate: 2025-09-14\n---\nNo more cron.\n" });
      same(Object.keys(site).filter((path) => path.startsWith("posts/")), [`posts/${name}.html`]);
      same(site["index.html"].includes(`href="/posts/${name}.html"`), true);
      same(JSON.parse(site["feed.json"]).items[0].url, `/posts/${name}.html`);
    }
