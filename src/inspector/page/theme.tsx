import { Monitor, Moon, Sun } from "lucide-react";
import { useLayoutEffect, useState } from "react";
import { IconButton } from "./parts/controls.js";

const themes = [
  ["system", Monitor, "Follow the system's theme"],
  ["light", Sun, "Light theme"],
  ["dark", Moon, "Dark theme"],
] as const;

export function ThemeSwitch() {
  const [theme, setTheme] = useState(() => localStorage.getItem("theme") ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <div className="segments">
      {themes.map(([name, icon, label]) => (
        <IconButton key={name} icon={icon} label={label} aria-pressed={name === theme} onClick={() => setTheme(name)} />
      ))}
    </div>
  );
}
