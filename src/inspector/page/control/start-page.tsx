import { routeHash, useRoute } from "../state/route.js";
import { EditLink } from "./editor-links.js";
import { useTitle } from "./requests.js";
import { StartForm } from "./start-form.js";

/** `#/start?file=` */
export function StartPage() {
  const { file = "" } = useRoute<"file">();
  useTitle(`Run ${file}`);
  return (
    <div className="studio-page">
      <header>
        <h1>
          Run <span className="muted">{file}</span>
        </h1>
        <EditLink file={file} />
      </header>
      <StartForm file={file} onStarted={(run) => location.assign(routeHash({ run }))} />
    </div>
  );
}
