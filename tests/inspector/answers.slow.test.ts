// An answer on the page goes to the question that the person saw, as they gave it.
import { Action, Role, Team, tool } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { deferred } from "../support/graphs.js";
import { buttonOf, isInView, openLive, openRuns, questionOf, stateOf } from "../support/inspector-page.js";
import { role } from "../support/teams.js";

const person = (name) =>
  new Role({ name, is_human: true, actions: [new Action({ name: `${name}Says`, instruction: `Well, ${name}?` })] });

/** A live run in which a person is asked for each schema in turn. `answers` has what the run got. */
async function asking(schemas, options) {
  const answers = [];
  const ask = async (ctx) => {
    for (const [index, schema] of schemas.entries()) answers.push(await ctx.ask(`Question ${index + 1}`, { schema }));
  };
  const team = new Team().hire(role("Cat", ask, { is_human: true }));
  const { page } = await openLive((live) => team.run({ idea: "Ask", ...live }), options);
  return { page, form: questionOf(page), answers };
}

describe.skipIf(!hasBrowser)("a question on the page", () => {
  test("of a stopped run is said to be saved only once it is, and of two tabs the loser keeps its draft", async () => {
    const team = () => new Team({ human: () => undefined }).hire([person("Cat"), person("Dee")]);
    const { storage } = await team().run({ idea: "Decide" });
    const first = await openRuns();
    const tabs = [first, await openPage(first.url())];
    const bothSent = deferred();
    let sent = 0;
    for (const [index, page] of tabs.entries()) {
      await page.route("**/answer*", async (route) => {
        if (++sent === 2) bothSent.resolve();
        await bothSent.promise.then(() => route.continue());
      });
      await questionOf(page).getByLabel("Answer").fill(`From tab ${index}`);
      await textOf(page.locator("main")).not.toContain("saved");
    }
    const replies = tabs.map((page) => page.waitForResponse("**/answer*"));
    for (const page of tabs) await buttonOf(page, "Send").click();
    const statuses = (await Promise.all(replies)).map((reply) => reply.status());
    expect(statuses.toSorted()).toEqual([204, 400]);

    const [won, lost] = [statuses.indexOf(204), statuses.indexOf(400)];
    await textOf(tabs[won].locator(".saved")).toContain("Your answer to Cat is saved");
    const closed = tabs[lost].getByRole("region", { name: "Closed question" });
    await textOf(closed).toContain("Your answer was not used");
    expect(await closed.getByLabel("Answer").inputValue()).toBe(`From tab ${lost}`);
    await buttonOf(closed, "Dismiss").click();

    // A draft that was never sent is kept too, and does not move to another question.
    await questionOf(tabs[lost]).getByLabel("Answer").fill("Half a thou");
    await questionOf(tabs[won]).getByLabel("Answer").fill("Quicker");
    await buttonOf(tabs[won], "Send").click();
    await textOf(closed).toMatch(/Well, Dee\?.*was not used/s);
    const { history } = await team().run({ recoverPath: storage });
    expect(history.slice(1).map(({ content }) => content)).toEqual([`From tab ${won}`, "Quicker"]);
  });

  test("is not answered by an empty box, a double click, a held key or a hasty click, and gets the focus", async () => {
    const ready = z.object({ count: z.number().default(1) });
    const { page, form, answers } = await asking([undefined, ready, ready, ready, undefined]);
    const send = buttonOf(form, "Send");
    await page.clock.install();
    await page.reload();
    await send.click();
    await textOf(form).toContain("The box is empty");
    await page.clock.pauseAt(await page.evaluate("Date.now() + 2000"));
    await form.getByLabel("Answer").fill("First");
    await send.click();
    const next = async (number) => {
      await textOf(form).toContain(`Question ${number}`);
      expect(await send.isDisabled()).toBe(true);
      await page.keyboard.press("Control+Enter");
      await page.clock.runFor(500);
      await send.click({ trial: true });
      expect(answers).toHaveLength(number - 1);
    };
    await next(2);
    await textOf(form.locator(".field:has(:focus) label")).toBe("count");

    // The second half of a slow double click, on the button of the next question.
    await send.dispatchEvent("click", { detail: 2 });
    await page.keyboard.type("2");
    await page.keyboard.down("Enter");
    await textOf(form).toContain("Question 3");
    await page.clock.runFor(500);
    await send.click({ trial: true });
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    await form.getByLabel("count").fill("3");
    await send.dblclick();
    await next(4);
    await send.click();
    await next(5);
    await send.click();
    await buttonOf(form, "Send an empty answer").click();
    await stateOf(page).toBe("Done");
    expect(answers).toEqual(["First", { count: expect.toBeOneOf([12, 21]) }, { count: 3 }, { count: 1 }, ""]);
  });

  test("gives the run what its form shows, and text as it was typed", async () => {
    const defaults = z.object({
      title: z.string().default("Untitled"),
      tags: z.array(z.string()).default(["draft"]),
      copies: z.number().default(2),
      size: z.enum(["A4", "A5"]).default("A4"),
    });
    const texts = ['"Quoted" ', '{"value": "inner"}', "<string>"];
    const { page, form, answers } = await asking([
      defaults,
      z.object({ note: z.string() }),
      ...texts.map(() => z.string()),
    ]);
    await form.getByLabel("title").fill("");
    await buttonOf(form, "Remove tags 1").click();
    await form.getByLabel("copies").fill("");
    await textOf(form.getByRole("group", { name: "size" })).not.toContain("No answer");
    await buttonOf(form, "Send").click();
    await textOf(form.locator(".field:has(:invalid) label")).toBe("copies");
    await form.getByLabel("copies").fill("0");
    await buttonOf(form, "Send").click();
    for (const [index, text] of ["<string>", ...texts].entries()) {
      await textOf(form).toContain(`Question ${index + 2}`);
      await form.getByRole("textbox").fill(text);
      await buttonOf(form, "Send").click();
    }
    await stateOf(page).toBe("Done");
    expect(answers).toEqual([{ title: "", tags: [], copies: 0, size: "A4" }, { note: "<string>" }, ...texts]);
  });

  test("can be answered on a phone, with the reason in view when a long form is rejected", async () => {
    const fields = Object.fromEntries(Array.from({ length: 25 }, (_, at) => [`field${at}`, z.string()]));
    const long = z.object({ ...fields, last: z.string().refine((text) => text !== "", "Say something") });
    const phone = { viewport: { width: 390, height: 660 }, hasTouch: true, isMobile: true };
    const { page, form, answers } = await asking([long], phone);
    await buttonOf(form, "Send").tap();
    const reason = form.locator(".callout");
    await textOf(reason).toContain("Say something");
    expect([await isInView(reason), await isInView(buttonOf(form, "Send"))]).toEqual([true, true]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
    expect((await form.boundingBox()).width).toBeGreaterThan(320);
    await form.getByLabel("last").fill("Something");
    await buttonOf(form, "Send").tap();
    await stateOf(page).toBe("Done");
    expect(answers).toMatchObject([{ last: "Something" }]);
  });

  test("approves a tool call with edited arguments, and keeps those that were not touched", async () => {
    const run = vi.fn(() => "Paid.");
    const amount = z.number().refine((value) => value !== 13, "That is unlucky");
    const input = z.looseObject({ to: z.string(), amount, memo: z.string().optional() });
    const tools = [tool({ name: "pay", description: "Pays.", input, approval: true, run })];
    const given = { to: "Bob\r\nSmith", amount: 200, memo: "", extra: [1] };
    const { config } = scriptedModel([toolCall("pay", given), "Done."]);
    const team = new Team({ config }).hire(role("Ann", (ctx) => ctx.ask("Pay.", { tools })));
    const { page } = await openLive((live) => team.run({ idea: "Pay", ...live }));
    const form = questionOf(page);
    await buttonOf(form, "Edit").click();
    await form.getByLabel("amount").fill("13");
    await form.getByLabel("amount").press("Enter");
    await buttonOf(form, "Approve as edited").click();
    await textOf(form.locator(".callout")).toContain("That is unlucky");
    await form.getByLabel("amount").fill("20");
    await buttonOf(form, "Approve as edited").click();
    await stateOf(page).toBe("Done");
    expect(run.mock.calls.map(([args]) => args)).toEqual([{ ...given, amount: 20 }]);
  });
});
