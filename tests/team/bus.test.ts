import { Environment } from "troupe";
import { expect, test } from "vitest";

const contents = (environment) => environment.history.map(({ content }) => content);

test("two environments that forward to each other each hear a message once", () => {
  const [a, b] = [new Environment(), new Environment()];
  let isForwarding = false;
  for (const [from, to] of [
    [a, b],
    [b, a],
  ]) {
    from.messages$.subscribe(({ content }) => {
      if (isForwarding || to.history.length > 5) return;
      isForwarding = true;
      to.publish(content);
      isForwarding = false;
    });
  }
  a.publish("hi");
  expect([contents(a), contents(b)]).toEqual([["hi"], ["hi"]]);
});

test("a subscriber may answer each message with another, for any number of them", () => {
  const environment = new Environment();
  const heard = [];
  environment.messages$.subscribe(({ content }) => content < 20_000 && environment.publish(`${Number(content) + 1}`));
  environment.messages$.subscribe(({ content }) => heard.push(content));
  environment.publish("1");
  expect([heard.length, heard]).toEqual([20_000, contents(environment)]);
});
