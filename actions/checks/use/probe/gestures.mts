import type { Browser } from "./browser.mjs";

const keyCodes: Record<string, number> = {
  Backspace: 8,
  Tab: 9,
  Enter: 13,
  Escape: 27,
  " ": 32,
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
  Delete: 46,
};
const clickable = "button, input[type=submit], input[type=button], input[type=checkbox], [onclick], canvas";

// These two run in the page.
const fillFields = `
  for (const field of document.querySelectorAll("input, textarea")) {
    const value = { number: field.min || "2", email: "ann@example.com", date: "2024-01-15" }[field.type]
      ?? (/^(text|textarea|search|password)$/.test(field.type) ? "12" : undefined);
    if (!value || field.value || field.readOnly || field.disabled) continue;
    field.value = value;
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
  }`;
const middleOf = `(selector, index) => {
  const element = [...document.querySelectorAll(selector)].filter((each) => each.getClientRects().length > 0)[index];
  const target = element.closest("a")?.href || element.form?.getAttribute("action");
  if (target && new URL(target, location.href).origin !== location.origin) return undefined;
  element.scrollIntoView({ block: "center", behavior: "instant" });
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}`;

/** Presses a key. False if there is no key of that name. */
export async function press(browser: Browser, name: string): Promise<boolean> {
  const spellings = [name, `arrow${name}`, name.replace(/^space(bar)?$/i, " ")].map((each) => each.toLowerCase());
  const key = name.length === 1 ? name : Object.keys(keyCodes).find((each) => spellings.includes(each.toLowerCase()));
  if (key === undefined) return false;
  const upper = key.toUpperCase();
  const code = /^[A-Z]$/.test(upper) ? `Key${upper}` : /^\d$/.test(key) ? `Digit${key}` : key.replace(" ", "Space");
  const event = { key, code, windowsVirtualKeyCode: keyCodes[key] ?? (/^\w$/.test(key) ? upper.charCodeAt(0) : 0) };
  const text = key === "Enter" ? "\r" : key.length === 1 ? key : undefined;
  await browser.send("Input.dispatchKeyEvent", { ...event, type: text ? "keyDown" : "rawKeyDown", text });
  await browser.send("Input.dispatchKeyEvent", { ...event, type: "keyUp" });
  return true;
}

/** Fills in the empty fields, and clicks an element. False if none is shown, or it leads to another site. */
export async function click(browser: Browser, selector = clickable, index = 0): Promise<boolean> {
  await browser.evaluate(fillFields);
  const point = await browser.evaluate<object>(`(${middleOf})(${JSON.stringify(selector)}, ${index})`);
  if (!point) return false;
  for (const type of ["mousePressed", "mouseReleased"])
    await browser.send("Input.dispatchMouseEvent", { ...point, type, button: "left", clickCount: 1 });
  return true;
}
