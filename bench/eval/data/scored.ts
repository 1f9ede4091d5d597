// Model-written questions that are held out: tune on practice.ts, and not on these.
import { just, mean, type Question, sum, top, totals } from "./questions.js";
import { csv, generator, rows } from "./tables.js";

const { int, pick, decimal, date, sometimes } = generator(2718);

const harvests = rows(150, () => ({
  picked: date(2022),
  orchard: pick(["Millbrook", "Foxhollow", "Greystone"]),
  fruit: pick(["Apple", "Pear", "Plum", "Quince"]),
  crates: int(2, 60),
  yield_kg: decimal(30, 900),
}));

const screenings = rows(190, (number) => ({
  screening: number,
  shown_on: date(2023),
  genre: pick(["Comedy", "Drama", "Horror", "Western"]),
  subtitled: pick(["yes", "no"]),
  seats_sold: int(8, 240),
  takings: decimal(90, 2800),
}));

const repairs = rows(210, (number) => ({
  job: 700 + number,
  finished: date(2025),
  mechanic_id: int(1, 14),
  vehicle: pick(["van", "car", "motorbike"]),
  mileage: sometimes(int(4000, 190000)),
  parts_cost: decimal(15, 650),
}));

const mechanics = rows(14, (number) => ({
  mechanic_id: number,
  grade: pick(["apprentice", "qualified", "master"]),
  years_employed: int(1, 25),
}));

type Screening = (typeof screenings)[number];
type Repair = (typeof repairs)[number];

const meanTakings = (keep: (row: Screening) => boolean) => mean(screenings.filter(keep).map((row) => row.takings));
const takingsOf = (genre: string) => sum(screenings.filter((row) => row.genre === genre).map((row) => row.takings));
const countRepairs = (keep: (row: Repair) => boolean) => repairs.filter(keep).length;
const costBetween = (first: string, last: string) =>
  sum(repairs.filter(({ finished }) => finished >= first && finished <= last).map((row) => row.parts_cost));
const meanCostOf = (grade: string) =>
  mean(repairs.filter((row) => mechanics[row.mechanic_id - 1]?.grade === grade).map((row) => row.parts_cost));
const yieldOf = (orchard: string) => sum(harvests.filter((row) => row.orchard === orchard).map((row) => row.yield_kg));
const mileages = repairs.map((row) => row.mileage);
const [bestMonth = 0, ...otherMonths] = totals(
  screenings,
  (row) => row.shown_on.slice(0, 7),
  (row) => row.seats_sold,
).expected.map(({ value }) => value);

export const scored: readonly Question[] = [
  {
    name: "scored-1",
    files: { "harvests.csv": csv(harvests) },
    text: "How many crates did each orchard fill in all? The data is in harvests.csv.",
    ...totals(
      harvests,
      (row) => row.orchard,
      (row) => row.crates,
    ),
  },
  {
    name: "scored-2",
    files: { "screenings.csv": csv(screenings) },
    text: "In screenings.csv, what are the average takings of subtitled screenings that sold more than 100 seats?",
    ...just(
      meanTakings((row) => row.subtitled === "yes" && row.seats_sold > 100),
      meanTakings((row) => row.subtitled === "no" && row.seats_sold > 100),
      meanTakings((row) => row.seats_sold > 100),
    ),
  },
  {
    name: "scored-3",
    files: { "harvests.csv": csv(harvests) },
    text: "Which fruit in harvests.csv had the highest total yield, and what was that total?",
    ...top(
      totals(
        harvests,
        (row) => row.fruit,
        (row) => row.yield_kg,
      ),
    ),
  },
  {
    name: "scored-4",
    files: { "repairs.csv": csv(repairs) },
    text: "How many van repairs in repairs.csv needed parts that cost over 200?",
    ...just(
      countRepairs((row) => row.vehicle === "van" && row.parts_cost > 200),
      countRepairs((row) => row.vehicle === "van" && row.parts_cost <= 200),
    ),
  },
  {
    name: "scored-5",
    files: { "repairs.csv": csv(repairs) },
    text: "What did the parts cost in total for the jobs in repairs.csv that were finished from March to May 2025, inclusive?",
    ...just(costBetween("2025-03-01", "2025-05-31"), costBetween("2025-03-01", "2025-04-30")),
  },
  {
    name: "scored-6",
    files: { "repairs.csv": csv(repairs) },
    text: "For how many jobs in repairs.csv was the mileage left blank, and what is the average mileage of the rest?",
    expected: [{ value: countRepairs((row) => row.mileage === undefined) }, { value: mean(mileages) }],
    mistakes: [sum(mileages) / mileages.length],
  },
  {
    name: "scored-7",
    files: { "repairs.csv": csv(repairs), "mechanics.csv": csv(mechanics) },
    text: "What is the mean cost of parts in jobs done by mechanics of the master grade? See repairs.csv and mechanics.csv.",
    ...just(meanCostOf("master"), meanCostOf("apprentice"), meanCostOf("qualified")),
  },
  {
    name: "scored-8",
    files: { "harvests.csv": csv(harvests, "germanExcel") },
    text: "According to harvests.csv, how many kilograms did the Foxhollow orchard yield altogether?",
    ...just(yieldOf("Foxhollow"), yieldOf("Millbrook"), yieldOf("Greystone")),
  },
  {
    name: "scored-9",
    files: { "screenings.csv": csv(screenings, "englishExcel") },
    text: "How much did Horror films take in total, going by screenings.csv?",
    ...just(takingsOf("Horror"), ...["Comedy", "Drama", "Western"].map(takingsOf)),
  },
  {
    name: "scored-10",
    files: { "screenings.csv": csv(screenings) },
    text: "How many seats were sold in the month with the most seats sold in screenings.csv?",
    ...just(bestMonth, ...otherMonths),
  },
];
