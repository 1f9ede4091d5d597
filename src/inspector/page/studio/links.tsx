import { Columns2, FlaskConical, House, type LucideIcon, Sparkles } from "lucide-react";
import { routeHash, useRoute } from "../state/route.js";

/** The pages that the sidebar links to. */
const links: readonly (readonly [page: string, label: string, icon: LucideIcon])[] = [
  ["home", "Files", House],
  ["draft", "Draft a workflow", Sparkles],
  ["compare", "Compare", Columns2],
  ["evals", "Evals", FlaskConical],
];

/** The studio's part of the sidebar. */
export function StudioLinks() {
  const route = useRoute();
  const current = route.page ?? (route.run === undefined ? "home" : undefined);
  return (
    <div className="studio-links">
      {links.map(([page, label, Icon]) => (
        <a key={page} href={routeHash({ page })} title={label} aria-current={page === current ? "page" : undefined}>
          <Icon size={15} /> <span>{label}</span>
        </a>
      ))}
    </div>
  );
}
