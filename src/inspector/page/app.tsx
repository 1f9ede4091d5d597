import { FolderOpen, KeyRound, Unplug } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Command, Empty } from "./parts/controls.js";
import { useKeys } from "./parts/hooks.js";
import { RunPage } from "./run-page.js";
import { Shortcuts } from "./shortcuts.js";
import { Sidebar } from "./sidebar.js";
import { useRuns } from "./state/connection.js";
import { go, routeHash, useRoute } from "./state/route.js";

/** `studio` has the links for the sidebar, and what is shown when the route is not a run's. */
export function App({ studio }: { studio?: { links: ReactNode; page: ReactNode } }) {
  const route = useRoute();
  const { runs, reply } = useRuns();
  const [showsHelp, setShowsHelp] = useState(false);
  const newest = studio ? undefined : runs?.[0]?.key;
  useEffect(() => {
    if (route.run === undefined && newest !== undefined) go({ run: newest }, "replace");
  }, [route.run, newest]);

  const index = runs?.findIndex(({ key }) => key === route.run) ?? -1;
  const move = (by: number): void => {
    const next = runs?.[index + by];
    if (next) location.hash = routeHash({ run: next.key });
  };
  useKeys({ "?": () => setShowsHelp(true), "]": () => move(1), "[": () => move(-1) });

  if (reply?.status === 401) return <Locked command={studio ? "troupe studio" : "troupe inspect"} />;
  return (
    <div className="app">
      {/* By its key, a narrow window's sidebar closes when one of the studio's links is followed. */}
      <Sidebar key={route.page} runs={runs} selected={route.run} onHelp={() => setShowsHelp(true)}>
        {studio?.links}
      </Sidebar>
      <main>
        {studio && (route.page !== undefined || route.run === undefined) ? (
          studio.page
        ) : route.run !== undefined ? (
          <RunPage key={route.run} runKey={route.run} listed={runs?.[index]} isUnlisted={Boolean(runs) && index < 0} />
        ) : reply?.error ? (
          <Empty icon={Unplug} title="The runs could not be listed">
            <p>{reply.error}</p>
          </Empty>
        ) : (
          runs?.length === 0 && <NoRuns />
        )}
      </main>
      {showsHelp && <Shortcuts onClose={() => setShowsHelp(false)} />}
    </div>
  );
}

function NoRuns() {
  return (
    <Empty icon={FolderOpen} title="No runs yet">
      <p>Runs that are saved in this folder appear here by themselves. To watch one as it streams, start it with:</p>
      <Command text={'troupe run team.ts "your idea" --inspect'} />
    </Empty>
  );
}

function Locked({ command }: { command: string }) {
  return (
    <main className="alone">
      <Empty icon={KeyRound} title="This link lacks the right token">
        <p>
          Open the whole link that the command printed, with its <code>?token=</code>. Each start makes a new one. To
          get another:
        </p>
        <Command text={command} />
      </Empty>
    </main>
  );
}
