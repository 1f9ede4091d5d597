// Model-written questions for work on the prompts. They are never scored.
import { just, mean, type Question, sum, top, totals } from "./questions.js";
import { csv, generator, rows } from "./tables.js";

const { int, pick, decimal, date, sometimes } = generator(3749388099);

const weather = rows(160, () => ({
  date: date(2023),
  region: pick(["Highlands", "Lowlands", "Islands"]),
  rain_mm: decimal(0, 35),
  wind_kmh: sometimes(int(2, 90)),
}));

const flats = rows(130, (number) => ({
  flat: number,
  district: pick(["Oldtown", "Riverside", "Hillcrest"]),
  rooms: int(1, 5),
  area_m2: decimal(25, 140),
  furnished: pick(["yes", "no"]),
  rent: int(60, 260) * 10,
}));

const parcels = rows(170, (number) => ({
  parcel: 9000 + number,
  sent: date(2024),
  depot_id: int(1, 15),
  carrier: pick(["Swift", "Atlas", "Comet", "Pelican"]),
  weight_kg: decimal(1, 30),
  fee: decimal(4, 45),
}));

const depots = rows(15, (number) => ({
  depot_id: number,
  zone: pick(["coastal", "inland", "alpine"]),
  docks: int(2, 9),
}));

export const practice: readonly Question[] = [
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
    files: { "flats.csv": csv(flats, "semicolons") },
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
