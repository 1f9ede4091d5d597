// Model-written questions. Their answers are computed here, apart from any Python.
import {
  bikes,
  csv,
  customers,
  depots,
  employees,
  energy,
  flats,
  orders,
  parcels,
  patients,
  tickets,
  trips,
  weather,
} from "./tables.js";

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

export const scored: readonly Question[] = [
  {
    name: "rain-by-region",
    files: { "weather.csv": csv(weather) },
    text: "Give the total rainfall for every region in weather.csv.",
    ...totals(
      weather,
      (row) => row.region,
      (row) => row.rain_mm,
    ),
  },
  {
    name: "mean-rent",
    files: { "flats.csv": csv(flats) },
    text: "What is the average rent of furnished flats with at least 3 rooms in flats.csv?",
    ...just(mean(flats.filter(({ furnished, rooms }) => furnished === "yes" && rooms >= 3).map(({ rent }) => rent))),
  },
  {
    name: "top-carrier",
    files: { "parcels.csv": csv(parcels) },
    text: "Which carrier in parcels.csv moved the most weight, and how much was it?",
    ...top(
      totals(
        parcels,
        (row) => row.carrier,
        (row) => row.weight_kg,
      ),
    ),
  },
  {
    name: "count-flats",
    files: { "flats.csv": csv(flats) },
    text: "How many flats in the Riverside district cost less than 1500? Use flats.csv.",
    ...just(flats.filter(({ district, rent }) => district === "Riverside" && rent < 1500).length),
  },
  {
    name: "autumn-fees",
    files: { "parcels.csv": csv(parcels) },
    text: "Add up the fees of the parcels in parcels.csv that were sent on or after 15 September 2024.",
    ...just(sum(parcels.filter(({ sent }) => sent >= "2024-09-15").map(({ fee }) => fee))),
  },
  {
    name: "missing-wind",
    files: { "weather.csv": csv(weather) },
    text: "In weather.csv, how many wind readings are missing, and what is the mean of those that are there?",
    expected: [
      { value: weather.filter(({ wind_kmh }) => wind_kmh === undefined).length },
      { value: mean(weather.map(({ wind_kmh }) => wind_kmh)) },
    ],
  },
  {
    name: "join-depots",
    files: { "parcels.csv": csv(parcels), "depots.csv": csv(depots) },
    text: "With parcels.csv and depots.csv: what is the average fee of parcels from depots in the coastal zone?",
    ...just(mean(parcels.filter((row) => depots[row.depot_id - 1]?.zone === "coastal").map(({ fee }) => fee))),
  },
  {
    name: "semicolon-area",
    files: { "flats.csv": csv(flats, ";") },
    text: "What is the combined floor area of the flats in Oldtown in flats.csv?",
    ...just(sum(flats.filter(({ district }) => district === "Oldtown").map(({ area_m2 }) => area_m2))),
  },
  {
    name: "share-of-fees",
    files: { "parcels.csv": csv(parcels) },
    text: "What percentage of all fees went to the carrier Swift?",
    ...just(
      (100 * sum(parcels.filter(({ carrier }) => carrier === "Swift").map(({ fee }) => fee))) /
        sum(parcels.map(({ fee }) => fee)),
    ),
  },
  {
    name: "wettest-month",
    files: { "weather.csv": csv(weather) },
    text: "How much rain fell in the wettest month in weather.csv, over all regions together?",
    ...just(
      totals(
        weather,
        ({ date }) => date.slice(0, 7),
        (row) => row.rain_mm,
      ).expected[0]?.value ?? 0,
    ),
  },
];
