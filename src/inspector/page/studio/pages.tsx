import { FileWarning } from "lucide-react";
import { type ComponentType, lazy, Suspense } from "react";
import { Empty } from "../parts/controls.js";
import { ErrorBoundary } from "../parts/error-boundary.js";
import { useRoute } from "../state/route.js";

/** The pages, by the name in `#/NAME?field=value`. Each is loaded when it is first shown, and reads its fields with `useRoute`. */
const pages = new Map<string, ComponentType>([
  ["start", lazy(async () => ({ default: (await import("../control/start-page.js")).StartPage }))],
  ["chat", lazy(async () => ({ default: (await import("../control/chat.js")).Chat }))],
  ["compare", lazy(async () => ({ default: (await import("../control/compare.js")).Compare }))],
  ["evals", lazy(async () => ({ default: (await import("../control/evals.js")).Evals }))],
  ["eval", lazy(async () => ({ default: (await import("../control/eval-table.js")).EvalTable }))],
  ["case", lazy(async () => ({ default: (await import("../control/evals.js")).EvalRun }))],
  ["home", lazy(async () => ({ default: (await import("./home.js")).Home }))],
  ["edit", lazy(async () => ({ default: (await import("../editor/editor.js")).Editor }))],
  ["draft", lazy(async () => ({ default: (await import("../draft/draft.js")).Draft }))],
]);

/** The page that the route names. */
export function StudioPage() {
  const { page = "home" } = useRoute();
  const Page = pages.get(page);
  if (!Page) return <Empty icon={FileWarning} title="There is no such page" />;
  const failed = (error: unknown) => (
    <Empty icon={FileWarning} title="This page could not be shown">
      <p>{String(error)}</p>
    </Empty>
  );
  return (
    <ErrorBoundary key={page} fallback={failed}>
      <Suspense fallback={<p className="empty muted">Loading…</p>}>
        <Page />
      </Suspense>
    </ErrorBoundary>
  );
}
