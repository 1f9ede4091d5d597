import { FileWarning } from "lucide-react";
import { useEffect, useState } from "react";
import type { FormFields } from "../../../workflow/edit/form.js";
import { Empty } from "../parts/controls.js";
import { useApi } from "../state/api.js";
import { useRoute } from "../state/route.js";
import { openSession, type Session } from "./session.js";
import { Workbench } from "./workbench.js";
import "./editor.css";
import "./canvas.css";
import "./form.css";

/** The page `#/edit?file=PATH`. With `&run=KEY`, it marks the nodes of that run. */
export function Editor() {
  const { file = "" } = useRoute<"file">();
  return <OpenFile key={file} file={file} />;
}

function OpenFile({ file }: { file: string }) {
  const form = useApi<FormFields>("/api/studio/workflow/form");
  const [session, setSession] = useState<Session | string>();
  useEffect(() => void openSession(file).then(setSession), [file]);
  const error = typeof session === "string" ? session : form?.error;
  if (error)
    return (
      <Empty icon={FileWarning} title="This file could not be opened">
        <p>{error}</p>
      </Empty>
    );
  if (typeof session !== "object" || !form?.value) return <p className="empty muted">Loading…</p>;
  return <Workbench session={session} form={form.value} />;
}
