export type HubUsageMethods = Record<never, never>;
export type RunnerUsageMethods = Record<never, never>;
export type GuestUsageMethods = Record<never, never>;
