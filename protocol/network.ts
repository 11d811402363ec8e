export type GuestNetworkMethods = Record<never, never>;
