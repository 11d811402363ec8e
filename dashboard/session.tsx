import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createContext, type ReactNode, useContext, useMemo } from "react";
import { hasCode, Sandplane } from "../client/sdk/index.ts";

/** A person is watching, and would rather hear of a failure than wait it out. */
const RETRY_MS = 3000;

interface Session {
  plane: Sandplane;
  signOut(): void;
}

const SessionContext = createContext<Session | null>(null);

export const useSession = (): Session => useContext(SessionContext) as Session;
export const usePlane = (): Sandplane => useSession().plane;

interface Props {
  token: string;
  signOut(): void;
  children: ReactNode;
}

/** Each token has its own cache, so nothing is shown that an earlier one fetched. */
export function SessionProvider({ token, signOut, children }: Props): ReactNode {
  const { session, queries } = useMemo(() => {
    const onError = (error: Error): void => (hasCode(error, "unauthorized") ? signOut() : undefined);
    const queries: QueryClient = new QueryClient({
      defaultOptions: { queries: { retry: false } },
      queryCache: new QueryCache({ onError }),
      mutationCache: new MutationCache({ onError, onSuccess: () => void queries.invalidateQueries() }),
    });
    return { queries, session: { plane: new Sandplane({ url: location.origin, token, retryMs: RETRY_MS }), signOut } };
  }, [token, signOut]);
  return (
    <SessionContext value={session}>
      <QueryClientProvider client={queries}>{children}</QueryClientProvider>
    </SessionContext>
  );
}
