import { rankingHint, rankingIn } from "./ranking.js";
import { asksAboutMissingValues, type Column, type Table } from "./tables.js";

export type Turn = { role: "assistant" | "user"; content: string };

/** Its comment shows the model how to state a plan before the code. */
interface Example {
  readonly task: string;
  readonly comment: string;
  readonly pandas: string;
  readonly plain: string;
}

const topGroup = (sales: string): Example => ({
  task: `Which item sold the most, and how much?\n${rankingHint({ group: "item" })}`,
  comment: "Total sold of each item, then the highest",
  pandas: `by_item = ${sales}.groupby("item")["sold"].sum()
print("Top item:", by_item.idxmax(), "with", by_item.max())`,
  plain: `by_item = {}
for r in ${sales}:
    by_item[r["item"]] = by_item.get(r["item"], 0) + (r["sold"] or 0)
top = max(by_item, key=by_item.get)
print("Top item:", top, "with", by_item[top])`,
});

const topMonth = (sales: string): Example => ({
  task: `How much was sold in the best month?\n${rankingHint({ group: "month" })}`,
  comment: "Total sold of each month, then the highest",
  pandas: `by_month = ${sales}.groupby(${sales}["day"].dt.strftime("%B %Y"))["sold"].sum()
print("Best month:", by_month.idxmax(), "with", by_month.max())`,
  plain: `by_month = {}
for r in ${sales}:
    month = r["day"][:7]
    by_month[month] = by_month.get(month, 0) + (r["sold"] or 0)
top = max(by_month, key=by_month.get)
print("Best month:", top, "with", by_month[top])`,
});

const topRow = (sales: string): Example => ({
  task: "When was the largest single sale?",
  comment: "The one row with the highest sold",
  pandas: `top = ${sales}.loc[${sales}["sold"].idxmax()]
print("Largest sale:", top["day"], "with", top["sold"])`,
  plain: `top = max(${sales}, key=lambda r: r["sold"] or 0)
print("Largest sale:", top["day"], "with", top["sold"])`,
});

const means = (sales: string): Example => ({
  task: "What is the mean price of each item?",
  comment: "Mean price of each item",
  pandas: `print("Mean price:", ${sales}.groupby("item")["price"].mean().to_dict())`,
  plain: `groups = {}
for r in ${sales}:
    if r["price"] is not None:
        groups.setdefault(r["item"], []).append(r["price"])
means = {item: sum(v) / len(v) for item, v in groups.items()}
print("Mean price:", means)`,
});

const share = (sales: string): Example => ({
  task: "What percentage of the tea sales had a price above 2?",
  comment: "Keep the rows of tea, then count those with price > 2",
  pandas: `tea = ${sales}[${sales}["item"] == "tea"]
print("Percentage:", len(tea[tea["price"] > 2]) / len(tea) * 100)`,
  plain: `tea = [r for r in ${sales} if r["item"] == "tea"]
above = [r for r in tea if r["price"] is not None and r["price"] > 2]
print("Percentage:", len(above) / len(tea) * 100)`,
});

const missing = (sales: string): Example => ({
  task: "How many sales have no price, and what is the mean price of the others?",
  comment: "Count the missing prices, then take the mean, which leaves them out",
  pandas: `print("Missing:", ${sales}["price"].isna().sum())
print("Mean of the others:", ${sales}["price"].mean())`,
  plain: `prices = [r["price"] for r in ${sales} if r["price"] is not None]
print("Missing:", len(${sales}) - len(prices))
print("Mean of the others:", sum(prices) / len(prices))`,
});

const join = (): Example => ({
  task: "How much was sold in Oslo?",
  comment: "city is in shops and sold is in sales, so join them on shop",
  pandas: `both = sales.merge(shops, on="shop")
print("Sold in Oslo:", both[both["city"] == "Oslo"]["sold"].sum())`,
  plain: `shop_of = {s["shop"]: s for s in shops}
both = [{**shop_of[r["shop"]], **r} for r in sales if r["shop"] in shop_of]
print("Sold in Oslo:", sum(r["sold"] for r in both if r["city"] == "Oslo"))`,
});

/** Only those that fit, since the model copies whichever looks most like the request. */
function choose(task: string, columns: readonly Column[]): ((sales: string) => Example)[] {
  const ranking = rankingIn(task, columns);
  const hasGaps = asksAboutMissingValues(task) && columns.some((column) => column.hasGaps);
  if (!ranking) return hasGaps ? [share, missing] : [means, share];
  if (ranking.group === undefined) return [topRow, topGroup];
  return [means, ranking.isPeriod ? topMonth : topGroup];
}

/** Solved tasks on other data, as earlier turns. A small model follows its own turns, and ignores examples in a request. */
export function examplesFor(request: string, tables: readonly Table[]): Turn[] {
  const [first, second] = tables;
  if (!first) return [];
  const kind = first.isFrame ? "DataFrame" : "list of dicts";
  const sales = second ? "sales" : first.name;
  const shops = second ? ', and shops has "shop", "city"' : "";
  const setting = `The ${kind} ${sales} has "day", "item", "shop", "sold", "price"${shops}.\n`;
  const columns = tables.flatMap((table) => table.columns);
  return [...(second ? [join] : []), ...choose(request, columns)].flatMap((example, index): Turn[] => {
    const { task, comment, pandas, plain } = example(sales);
    return [
      { role: "user", content: `${index === 0 ? setting : ""}Task: ${task}` },
      { role: "assistant", content: `\`\`\`python\n# ${comment}\n${first.isFrame ? pandas : plain}\n\`\`\`` },
    ];
  });
}
