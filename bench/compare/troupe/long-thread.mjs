import { benchThread } from "../thread-work.mjs";
import { openThreads } from "./threads.mjs";

await benchThread(openThreads);
