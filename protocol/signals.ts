// biome-ignore format: a list of short words
export const SIGNALS = [
  "SIGHUP", "SIGINT", "SIGQUIT", "SIGABRT", "SIGKILL", "SIGUSR1", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM",
  "SIGCONT", "SIGSTOP", "SIGTSTP", "SIGWINCH",
] as const;
export type SignalName = (typeof SIGNALS)[number];
