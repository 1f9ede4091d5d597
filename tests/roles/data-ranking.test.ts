import { expect, test } from "vitest";
import { rankingIn } from "../../roles/data-interpreter/ranking.js";

const uses = { order_id: "id", date: "date", region: "group", salesRep: "group", category: "group", total: "other" };
const columns = Object.entries(uses).map(([name, use]) => ({ name, use }));

test.each([
  ["Which region has the highest total?", { group: "region" }],
  ["Which sales rep took the most orders?", { group: "salesRep" }],
  ["Which region has the highest order total?", { group: "region" }],
  ["Name the category with the lowest mean.", { group: "category" }],
  ["What is the best-selling category?", { group: "category" }],
  ["List the top 3 categories.", { group: "category" }],
  ["How much was sold in the busiest month?", { group: "month", isPeriod: true }],
  ["On which day of the week is the most sold?", { group: "weekday", isPeriod: true }],
  ["Which order has the highest total?", {}],
  ["Which region had the largest order, and when?", {}],
  ["Which region had the largest single sale?", {}],
  ["How many orders have a total of at least 5?", undefined],
  ["What interest did the Budapest region pay?", undefined],
])("%s compares %j", (request, ranking) => {
  expect(rankingIn(request, columns)).toEqual(ranking);
});

test("a month is no group in a table without dates", () => {
  expect(rankingIn("The best month?", columns.slice(2))).toEqual({});
});
