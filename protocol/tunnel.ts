/** A guest's methods for handing connections made inside the sandbox to the daemon. */
export type TunnelMethods = Record<never, never>;
