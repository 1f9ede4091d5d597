import { createRoot } from "react-dom/client";
import "./base.css";
import { App } from "./app.js";

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
