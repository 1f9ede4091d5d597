import { cpSync, existsSync, mkdirSync, renameSync } from "node:fs";
import { resolve } from "node:path";
import { Action, Role, Threads } from "troupe";
import { sqliteStore } from "troupe/stores";
import { expect, onTestFinished, test, vi } from "vitest";
import { listNamespaces } from "../../src/memory/long-term-memory.js";
import { deleteIdleThread } from "../../src/threads/delete-idle.js";
import { parseThreadName, SavedThread } from "../../src/threads/saved-thread.js";

function open(path) {
  const store = sqliteStore(path);
  onTestFinished(() => store.close());
  return store;
}

const note = new Action({ name: "Note", run: (ctx) => ctx.workspace });
const threadsIn = (store, longTermMemory = true, workspace = "files") =>
  new Threads(() => new Role({ name: "Ann", actions: [note], longTermMemory }), { store, workspace });
const folderOf = async (threads) => (await threads.send("t", "My locker code is tangerine.")).reply.content;
const deleteIn = async (store) => deleteIdleThread(store, parseThreadName((await store.list("thread/"))[0]));
const memories = () => listNamespaces("storage/memory.db").length;

test("the memories of another store's thread with the same id stay", async () => {
  const [sales, support] = [open("sales.db"), open("support.db")];
  await folderOf(threadsIn(support));
  await folderOf(threadsIn(sales, false, "sales"));
  const warnings = await deleteIn(sales);
  expect([memories(), warnings]).toEqual([1, [expect.stringContaining("memory.db")]]);
  expect([await deleteIn(support), memories()]).toEqual([[], 0]);
});

test("a copy of a store deletes no files of the original, and a store that was moved deletes its own", async () => {
  const live = open("live/runs.db");
  const folder = await folderOf(threadsIn(live));
  await live.close();
  for (const copy of ["copy", "used"]) cpSync("live", copy, { recursive: true });
  const warnings = await deleteIn(open("copy/runs.db"));
  expect([existsSync(folder), memories(), warnings]).toEqual([true, 1, [expect.stringContaining("is a copy of")]]);

  const used = open("used/runs.db");
  const own = await folderOf(threadsIn(used, false, "other"));
  await deleteIn(used);
  expect([existsSync(own), existsSync(folder), memories()]).toEqual([false, true, 1]);

  renameSync("live", "moved");
  expect([await deleteIn(open("moved/runs.db")), existsSync(folder), memories()]).toEqual([[], false, 0]);
});

test("after a kill, the workspace is found from the working folder of the process that had the thread", async () => {
  const store = open("runs.db");
  // As after a kill, the record is saved before the exchange and not after it.
  const { save } = SavedThread.prototype;
  const spy = vi.spyOn(SavedThread.prototype, "save").mockResolvedValue().mockImplementationOnce(save);
  const folder = await folderOf(threadsIn(store, false)).finally(() => spy.mockRestore());
  const [home, others] = [resolve(), folder.replace("files", "elsewhere/files")];
  mkdirSync(others, { recursive: true });
  process.chdir("elsewhere");
  await deleteIn(store).finally(() => process.chdir(home));
  expect([existsSync(folder), existsSync(others)]).toEqual([false, true]);
});
