import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createContext, type ReactNode, useContext, useMemo } from "react";
import { hasCode, type Sandplane, type Scope, type Self } from "../client/sdk/index.ts";

interface Session {
  plane: Sandplane;
  self: Self;
  /** Only for what to offer: the API decides. */
  can(scope: Scope): boolean;
  signOut(reason?: Error): void;
}

const SessionContext = createContext<Session | null>(null);

export const useSession = (): Session => useContext(SessionContext) as Session;
export const usePlane = (): Sandplane => useSession().plane;

/** Each token has its own cache, so nothing is shown that an earlier one fetched. */
export function SessionProvider({
  plane,
  self,
  signOut,
  children,
}: Omit<Session, "can"> & { children: ReactNode }): ReactNode {
  const { session, queries } = useMemo(() => {
    const onError = (error: Error): void => (hasCode(error, "unauthorized") ? signOut(error) : undefined);
    const queries: QueryClient = new QueryClient({
      // A control plane on loopback answers while the browser thinks that it is offline.
      defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
      queryCache: new QueryCache({ onError }),
      mutationCache: new MutationCache({ onError, onSuccess: () => void queries.invalidateQueries() }),
    });
    const can = (scope: Scope): boolean => self.scopes.includes(scope) || self.scopes.includes("admin");
    return { queries, session: { plane, self, can, signOut } };
  }, [plane, self, signOut]);
  return (
    <SessionContext value={session}>
      <QueryClientProvider client={queries}>{children}</QueryClientProvider>
    </SessionContext>
  );
}
