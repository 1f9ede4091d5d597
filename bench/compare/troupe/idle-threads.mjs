import { benchIdleThreads } from "../thread-work.mjs";
import { openThreads } from "./threads.mjs";

await benchIdleThreads((folder) => openThreads(folder).send);
