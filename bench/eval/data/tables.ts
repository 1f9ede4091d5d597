// Model-written tables, filled by a seeded generator so that every run gets the same files.

export type Row = Record<string, string | number | undefined>;

function generator(seed: number) {
  let state = seed;
  const next = (): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const int = (low: number, high: number): number => low + Math.floor(next() * (high - low + 1));
  return {
    int,
    pick: <T>(items: readonly T[]): T => items[int(0, items.length - 1)] as T,
    decimal: (low: number, high: number): number => int(low * 100, high * 100) / 100,
    date: (year: number, days = 365): string =>
      new Date(Date.UTC(year, 0, int(1, days))).toISOString().slice(0, "2024-01-01".length),
    sometimes: <T>(value: T): T | undefined => (next() < 0.15 ? undefined : value),
  };
}

const { int, pick, decimal, date, sometimes } = generator(18);
const rows = <T extends Row>(count: number, make: (number: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index + 1));

export const orders = rows(180, (number) => ({
  order_id: 5000 + number,
  date: date(2024),
  customer_id: int(1, 25),
  product: pick(["Lamp", "Chair", "Desk", "Shelf", "Rug", "Mirror"]),
  quantity: int(1, 9),
  amount: decimal(20, 900),
}));

export const customers = rows(25, (number) => ({
  customer_id: number,
  name: `Customer ${String.fromCharCode(64 + number)}`,
  country: pick(["France", "Spain", "Poland", "Norway"]),
}));

export const employees = rows(120, (number) => ({
  id: number,
  department: pick(["Engineering", "Sales", "Support", "Finance"]),
  city: pick(["Leeds", "Bristol", "York"]),
  age: int(21, 64),
  salary: int(280, 950) * 100,
}));

export const patients = rows(150, (number) => ({
  patient: `P${number}`,
  ward: pick(["A", "B", "C"]),
  weight_kg: sometimes(decimal(48, 110)),
  pulse: sometimes(int(52, 110)),
}));

export const energy = rows(140, () => ({
  day: date(2023),
  site: pick(["Bremen", "Kassel", "Ulm"]),
  kwh: decimal(5, 400),
  cost_eur: decimal(2, 130),
}));

export const tickets = rows(200, (number) => ({
  ticket: number,
  opened: date(2025, 181),
  priority: pick(["low", "normal", "high"]),
  status: pick(["open", "closed", "closed"]),
  hours: decimal(1, 70),
}));

export const trips = rows(90, () => ({
  started: date(2022),
  station: pick(["Harbour", "Museum", "Park", "University"]),
  bike_id: int(1, 12),
  minutes: sometimes(int(3, 80)),
  km: decimal(1, 19),
}));

export const bikes = rows(12, (number) => ({ bike_id: number, kind: pick(["city", "electric", "cargo"]) }));

export const weather = rows(160, () => ({
  date: date(2023),
  region: pick(["Highlands", "Lowlands", "Islands"]),
  rain_mm: decimal(0, 35),
  wind_kmh: sometimes(int(2, 90)),
}));

export const flats = rows(130, (number) => ({
  flat: number,
  district: pick(["Oldtown", "Riverside", "Hillcrest"]),
  rooms: int(1, 5),
  area_m2: decimal(25, 140),
  furnished: pick(["yes", "no"]),
  rent: int(60, 260) * 10,
}));

export const parcels = rows(170, (number) => ({
  parcel: 9000 + number,
  sent: date(2024),
  depot_id: int(1, 15),
  carrier: pick(["Swift", "Atlas", "Comet", "Pelican"]),
  weight_kg: decimal(1, 30),
  fee: decimal(4, 45),
}));

export const depots = rows(15, (number) => ({
  depot_id: number,
  zone: pick(["coastal", "inland", "alpine"]),
  docks: int(2, 9),
}));

/** With a semicolon, decimals have a comma, as in a file that a German Excel saves. */
export function csv(table: readonly Row[], separator = ","): string {
  const cell = (value: Row[string]): string =>
    typeof value === "number" && separator === ";" ? String(value).replace(".", ",") : String(value ?? "");
  const lines = [Object.keys(table[0] ?? {}), ...table.map((row) => Object.values(row).map(cell))];
  return lines.map((cells) => `${cells.join(separator)}\n`).join("");
}
