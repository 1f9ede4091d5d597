// Model-written questions. Their answers are computed here, apart from any Python.
import { bikes, csv, customers, employees, energy, orders, patients, tickets, trips } from "./tables.js";

/** What an answer must state. */
export interface Expected {
  readonly value: number;
  /** What the value must be given for. */
  readonly label?: string;
}

export interface Question {
  readonly name: string;
  readonly files: Readonly<Record<string, string>>;
  readonly text: string;
  readonly expected: readonly Expected[];
  /** The labels that could be given, the right ones included. */
  readonly labels?: readonly string[];
}

const sum = (values: readonly (number | undefined)[]): number => values.reduce<number>((a, b) => a + (b ?? 0), 0);
const mean = (values: readonly (number | undefined)[]): number =>
  sum(values) / values.filter((value) => value !== undefined).length;

function totals<T>(table: readonly T[], key: (row: T) => string, value: (row: T) => number | undefined) {
  const labels = [...new Set(table.map(key))];
  const expected = labels.map((label) => ({ label, value: sum(table.filter((row) => key(row) === label).map(value)) }));
  return { labels, expected: expected.toSorted((a, b) => b.value - a.value) };
}

const top = ({ labels, expected }: ReturnType<typeof totals>) => ({ labels, expected: expected.slice(0, 1) });
const just = (value: number) => ({ expected: [{ value }] });

/** For work on the prompts. They are never scored. */
export const practice: readonly Question[] = [
  {
    name: "practice-chart",
    files: { "trips.csv": csv(trips) },
    text: "Print the total km of each station in trips.csv, and draw it as a bar chart.",
    ...totals(
      trips,
      (row) => row.station,
      (row) => row.km,
    ),
  },
  {
    name: "practice-join",
    files: { "trips.csv": csv(trips), "bikes.csv": csv(bikes) },
    text: "Using trips.csv and bikes.csv, which kind of bike was ridden for the most minutes, and for how many?",
    ...top(
      totals(
        trips,
        (row) => bikes[row.bike_id - 1]?.kind ?? "",
        (row) => row.minutes,
      ),
    ),
  },
  {
    name: "practice-dates",
    files: { "trips.csv": csv(trips, ";") },
    text: "What is the average distance of the trips in trips.csv that started in June or July?",
    ...just(mean(trips.filter(({ started }) => /-0[67]-/.test(started)).map(({ km }) => km))),
  },
  {
    name: "practice-share",
    files: { "trips.csv": csv(trips) },
    text: "What percentage of the trips from the Park have no duration recorded?",
    ...just(100 * mean(trips.filter(({ station }) => station === "Park").map((row) => Number(!row.minutes)))),
  },
];

export const scored: readonly Question[] = [
  {
    name: "totals-by-group",
    files: { "employees.csv": csv(employees) },
    text: "What is the total salary of each department in employees.csv?",
    ...totals(
      employees,
      (row) => row.department,
      (row) => row.salary,
    ),
  },
  {
    name: "filter-and-mean",
    files: { "employees.csv": csv(employees) },
    text: "In employees.csv, what is the mean salary of the people in Leeds who are older than 40?",
    ...just(mean(employees.filter(({ city, age }) => city === "Leeds" && age > 40).map(({ salary }) => salary))),
  },
  {
    name: "top-item",
    files: { "orders.csv": csv(orders) },
    text: "Which product in orders.csv sold the most units, and how many?",
    ...top(
      totals(
        orders,
        (row) => row.product,
        (row) => row.quantity,
      ),
    ),
  },
  {
    name: "count",
    files: { "tickets.csv": csv(tickets) },
    text: "How many high-priority tickets in tickets.csv are still open?",
    ...just(tickets.filter(({ priority, status }) => priority === "high" && status === "open").length),
  },
  {
    name: "dates",
    files: { "orders.csv": csv(orders) },
    text: "What was the total amount of the orders placed in the second quarter of 2024? The data is in orders.csv.",
    ...just(sum(orders.filter(({ date }) => /-0[456]-/.test(date)).map(({ amount }) => amount))),
  },
  {
    name: "missing-values",
    files: { "patients.csv": csv(patients) },
    text: "How many patients in patients.csv have no weight recorded, and what is the average weight of the others?",
    expected: [
      { value: patients.filter(({ weight_kg }) => weight_kg === undefined).length },
      { value: mean(patients.map(({ weight_kg }) => weight_kg)) },
    ],
  },
  {
    name: "join",
    files: { "orders.csv": csv(orders), "customers.csv": csv(customers) },
    text: "How much did customers from Spain spend in all? See orders.csv and customers.csv.",
    ...just(sum(orders.filter((row) => customers[row.customer_id - 1]?.country === "Spain").map((row) => row.amount))),
  },
  {
    name: "semicolons",
    files: { "energy.csv": csv(energy, ";") },
    text: "How many kWh did the Kassel site use in total, according to energy.csv?",
    ...just(sum(energy.filter(({ site }) => site === "Kassel").map(({ kwh }) => kwh))),
  },
  {
    name: "percentage",
    files: { "tickets.csv": csv(tickets) },
    text: "What percentage of the closed tickets took more than 24 hours?",
    ...just(100 * mean(tickets.filter(({ status }) => status === "closed").map(({ hours }) => Number(hours > 24)))),
  },
  {
    name: "busiest-month",
    files: { "tickets.csv": csv(tickets) },
    text: "How many tickets were opened in the busiest month of tickets.csv?",
    ...just(
      totals(
        tickets,
        ({ opened }) => opened.slice(0, 7),
        () => 1,
      ).expected[0]?.value ?? 0,
    ),
  },
];
