export type RunnerPortMethods = Record<never, never>;
export type GuestPortMethods = Record<never, never>;
