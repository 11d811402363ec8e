import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { adoptStyles } from "./strict-styles.ts";

/** Titles, links and the clipboard, none of which a sandbox may touch. */
const IGNORED_COMMANDS = [0, 1, 2, 8, 52];

const THEME = {
  ...{ background: "#171513", foreground: "#ece8e1", cursor: "#f5a94a", selectionBackground: "#f5a94a55" },
  ...{ red: "#ff8f85", green: "#62d28f", yellow: "#ecc552", blue: "#7db4f5", magenta: "#d7a0ee", cyan: "#6fd3d3" },
};

/** A terminal that fills its host until the signal aborts. Ctrl-] calls `leave`, as it detaches in the CLI. */
export function openScreen(host: HTMLElement, signal: AbortSignal, leave: () => void): Terminal {
  const fit = new FitAddon();
  const screen = new Terminal({
    fontFamily: getComputedStyle(host).getPropertyValue("--mono"),
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,
    theme: THEME,
  });
  for (const command of IGNORED_COMMANDS) screen.parser.registerOscHandler(command, () => true);
  screen.attachCustomKeyEventHandler((event) => {
    if (!event.ctrlKey || event.altKey || (event.key !== "]" && event.code !== "BracketRight")) return true;
    event.preventDefault();
    leave();
    return false;
  });
  screen.loadAddon(fit);
  adoptStyles(signal);
  screen.open(host);
  fit.fit();
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(host);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    screen.dispose();
  });
  return screen;
}
