import type { Table } from "./tables.js";

export type Turn = { role: "assistant" | "user"; content: string };

interface Example {
  readonly task: string;
  readonly pandas: string;
  readonly plain: string;
}

const salesColumns = '"day": dates, "item": text, "shop": text, "sold": numbers, "price": numbers, some missing';

function onOneTable(sales: string): Example[] {
  return [
    {
      task: "Which item sold the most, and how much?",
      pandas: `totals = ${sales}.groupby("item")["sold"].sum()
print("Top item:", totals.idxmax(), "with", totals.max())`,
      plain: `totals = {}
for r in ${sales}:
    totals[r["item"]] = totals.get(r["item"], 0) + r["sold"]
top = max(totals, key=totals.get)
print("Top item:", top, "with", totals[top])`,
    },
    {
      task: "What was the mean price in the cheapest month?",
      pandas: `means = ${sales}.groupby(${sales}["day"].dt.strftime("%B %Y"))["price"].mean()
print("Cheapest month:", means.idxmin(), "with", means.min())`,
      plain: `groups = {}
for r in ${sales}:
    if r["price"] is not None:
        groups.setdefault(r["day"][:7], []).append(r["price"])
means = {month: sum(v) / len(v) for month, v in groups.items()}
low = min(means, key=means.get)
print("Cheapest month:", low, "with", means[low])`,
    },
    {
      task: "What percentage of the tea sales were of more than 5?",
      pandas: `tea = ${sales}[${sales}["item"] == "tea"]
print("Percentage:", (tea["sold"] > 5).mean() * 100)`,
      plain: `tea = [r for r in ${sales} if r["item"] == "tea"]
print("Percentage:", 100 * sum(r["sold"] > 5 for r in tea) / len(tea))`,
    },
    {
      task: "When was the largest single sale?",
      pandas: `row = ${sales}.loc[${sales}["sold"].idxmax()]
print("Largest sale:", row["day"], "with", row["sold"])`,
      plain: `row = max(${sales}, key=lambda r: r["sold"])
print("Largest sale:", row["day"], "with", row["sold"])`,
    },
  ];
}

const join: Example = {
  task: "How much was sold in Oslo?",
  pandas: `both = sales.merge(shops, on="shop")
print("Sold in Oslo:", both[both["city"] == "Oslo"]["sold"].sum())`,
  plain: `city = {s["shop"]: s["city"] for s in shops}
print("Sold in Oslo:", sum(r["sold"] for r in sales if city.get(r["shop"]) == "Oslo"))`,
};

/**
 * Solved tasks on other data, as earlier turns. A small model follows its own turns, and ignores examples in a request:
 * it takes one row for a group's total, and reads the files again in its own way.
 */
export function examplesFor([first, second]: readonly Table[]): Turn[] {
  if (!first) return [];
  const kind = first.isFrame ? "DataFrame" : "list of dicts";
  const sales = second ? "sales" : first.name;
  const shops = second ? `The ${kind} shops has "shop": text, "city": text\n` : "";
  const setting = `First, some practice. The ${kind} ${sales} has ${salesColumns}\n${shops}`;
  return [...onOneTable(sales), ...(second ? [join] : [])].flatMap(({ task, pandas, plain }, index): Turn[] => [
    { role: "user", content: `${index === 0 ? setting : ""}${task}` },
    { role: "assistant", content: `\`\`\`python\n${first.isFrame ? pandas : plain}\n\`\`\`` },
  ]);
}
