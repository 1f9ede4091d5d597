// Chat with the support desk as a customer, and approve its refunds as its manager. Start it again, and it remembers.
//   npx tsx examples/support/chat.ts
import { createInterface } from "node:readline";
import { Threads, TroupeError } from "troupe";
import { Shop } from "./shop.js";
import supportTeam from "./team.js";

const threads = new Threads(supportTeam, { services: { shop: new Shop("storage/shop.json") } });
const userId = "customer-1";

console.log("Write as the customer. Write /yes or /no to answer an approval as the manager.");
for await (const line of createInterface({ input: process.stdin })) {
  const [question] = (await threads.get(userId, { exchanges: 1 }))?.questions ?? [];
  try {
    const { reply, questions } = await (question && /^\/(yes|no)$/.test(line)
      ? threads.answer(userId, question.id, line === "/yes")
      : threads.send(userId, line, { context: { userId } }));
    for (const { prompt } of questions) console.log(`(To the manager) ${prompt}`);
    if (reply) console.log(`${reply.sent_from}: ${reply.content}`);
  } catch (error) {
    if (!(error instanceof TroupeError && error.code === "BLOCKED")) throw error;
    console.log("Please leave your card number out.");
  }
}
