import { createRoot } from "react-dom/client";
import "../base.css";
import { App } from "../app.js";
import { runSlots } from "../control/run-slots.js";
import { Slots } from "../slots.js";
import { StudioLinks } from "./links.js";
import { StudioPage } from "./pages.js";
import "./studio.css";

createRoot(document.getElementById("root") as HTMLElement).render(
  <Slots value={runSlots}>
    <App studio={{ links: <StudioLinks />, page: <StudioPage /> }} />
  </Slots>,
);
