import { Action } from "troupe";

/** An action that runs a function. */
export class Do extends Action {
  constructor(name, run) {
    super({ name });
    this.run = run;
  }
}

export const configFor = ({ baseURL, apiKey, model }) => ({
  llm: { api_type: "openai", base_url: baseURL, api_key: apiKey, model },
});
