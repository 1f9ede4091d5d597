import { FolderOpen, KeyRound, Unplug } from "lucide-react";
import { useEffect, useState } from "react";
import { Command, Empty } from "./parts/controls.js";
import { useKeys } from "./parts/hooks.js";
import { RunPage } from "./run-page.js";
import { Shortcuts } from "./shortcuts.js";
import { Sidebar } from "./sidebar.js";
import { useRuns } from "./state/connection.js";
import { go, routeHash, useRoute } from "./state/route.js";

export function App() {
  const route = useRoute();
  const { runs, reply } = useRuns();
  const [showsHelp, setShowsHelp] = useState(false);
  const newest = runs?.[0]?.key;
  useEffect(() => {
    if (route.run === undefined && newest !== undefined) go({ run: newest }, "replace");
  }, [route.run, newest]);

  const index = runs?.findIndex(({ key }) => key === route.run) ?? -1;
  const move = (by: number): void => {
    const next = runs?.[index + by];
    if (next) location.hash = routeHash({ run: next.key });
  };
  useKeys({ "?": () => setShowsHelp(true), "]": () => move(1), "[": () => move(-1) });

  if (reply?.status === 401) return <Locked />;
  return (
    <div className="app">
      <Sidebar runs={runs} selected={route.run} onHelp={() => setShowsHelp(true)} />
      <main>
        {route.run !== undefined ? (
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

function Locked() {
  return (
    <main className="alone">
      <Empty icon={KeyRound} title="This link lacks the right token">
        <p>
          Open the whole link that the command printed, with its <code>?token=</code>. Each start makes a new one. To
          get another:
        </p>
        <Command text="troupe inspect" />
      </Empty>
    </main>
  );
}
