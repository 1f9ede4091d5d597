const milliseconds: Record<string, number> = {
  ms: 1,
  mi: 60_000,
  m: 60_000,
  s: 1000,
  se: 1000,
  h: 3_600_000,
  ho: 3_600_000,
};
const amount = String.raw`(\d+(?:\.\d+)?) ?(ms|milliseconds?|minutes?|mins?|seconds?|secs?|hours?|[smh])(?![a-z])`;
/** As in `"retryDelay": "36s"`, "try again in 1m2.5s" and "retry after 20 seconds". */
const namedWait = new RegExp(String.raw`(?:retry|try again|wait)\w*\W+(?:(?:in|after|for) )?((?:${amount} ?)+)`, "i");
const secondsField = /"retry_?after(?:_seconds)?"\s*:\s*"?(\d+(?:\.\d+)?)["\s,}]/i;

/** How many milliseconds a server asks us to wait, in a header or else in the body. */
export function retryAfterIn(body: string, headers: Pick<Headers, "get"> | undefined): number | undefined {
  const given = headers?.get("retry-after") || "none";
  const waits = [
    Number(headers?.get("retry-after-ms") || "none"),
    Number(given) * 1000,
    Date.parse(given) - Date.now(),
    Number(secondsField.exec(body)?.[1]) * 1000,
    durationOf(namedWait.exec(body)?.[1]),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

function durationOf(text: string | undefined): number {
  let sum = text ? 0 : Number.NaN;
  for (const [, number, unit = ""] of text?.toLowerCase().matchAll(new RegExp(amount, "g")) ?? [])
    sum += Number(number) * (unit.startsWith("mil") ? 1 : (milliseconds[unit.slice(0, 2)] ?? 1));
  return sum;
}
