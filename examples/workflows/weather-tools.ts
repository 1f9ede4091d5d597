// A module of functions for a workflow. It has made-up weather under the two names that ChatDev's demos bind.
//   npx troupe run examples/workflows/weather.yaml "What should I wear in Oslo?" --functions examples/workflows/weather-tools.ts
import { tool } from "troupe";
import type { EdgeCondition, EdgeProcessor } from "troupe/workflow";
import { z } from "zod";

export const tools = [
  tool({
    name: "get_city_num",
    description: "Gives the number of a city, which get_weather needs.",
    input: z.object({ city: z.string() }),
    run: ({ city }) => ({ city_num: 3700 + city.length }),
  }),
  tool({
    name: "get_weather",
    description: "Gives the temperature in a city.",
    input: z.object({ city_num: z.coerce.number(), unit: z.enum(["celsius", "fahrenheit"]).default("celsius") }),
    run: ({ city_num, unit }) => ({ city_num, temperature: unit === "celsius" ? 15 : 59, unit }),
  }),
];

export const conditions: Record<string, EdgeCondition> = {
  has_words: (text) => /\p{L}/u.test(text),
};

export const processors: Record<string, EdgeProcessor> = {
  add_caveat: (text) => `${text}\n(The weather is made up.)`,
};
