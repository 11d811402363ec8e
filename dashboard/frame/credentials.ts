import { useCallback, useEffect, useState } from "react";
import { navigate } from "wouter/use-hash-location";
import { Sandplane, type Self, signIn } from "../../client/sdk/index.ts";

/** In sessionStorage, so it ends with the tab, and no request carries it unasked as it would a cookie. */
const STORED = "sandplane.token";
/** A person is watching, and would rather hear of a failure than wait it out. */
const RETRY_MS = 3000;

interface State {
  signedIn?: { token: string; plane: Sandplane; self: Self };
  isChecking?: boolean;
  /** Why nobody is signed in. */
  error?: Error | undefined;
}

interface Credentials extends State {
  enter(token: string): Promise<void>;
  signOut(reason?: Error): void;
}

/** Takes a link's code out of the address, and so out of the tab's history. */
function takeCode(): string | undefined {
  const code = /^#\/sign-in\/(.+)$/.exec(location.hash)?.[1];
  if (code) navigate("/", { replace: true });
  return code;
}

export function useCredentials(): Credentials {
  const [state, setState] = useState<State>({ isChecking: true });

  const signOut = useCallback((error?: Error) => {
    sessionStorage.removeItem(STORED);
    setState({ error });
  }, []);

  const enter = useCallback(async (token: string) => {
    try {
      const plane = new Sandplane({ url: location.origin, token, retryMs: RETRY_MS });
      const self = await plane.self();
      sessionStorage.setItem(STORED, token);
      setState({ signedIn: { token, plane, self } });
    } catch (error) {
      setState({ error: error as Error });
    }
  }, []);

  useEffect(() => {
    const resume = async (code: string | undefined): Promise<void> => {
      setState({ isChecking: true });
      let token = sessionStorage.getItem(STORED);
      let error: Error | undefined;
      try {
        if (code) ({ token } = await signIn(location.origin, code));
      } catch (cause) {
        error = cause as Error;
      }
      // A spent link signs nobody out.
      if (token) await enter(token);
      else setState({ error });
    };
    const onLink = (): void => {
      const code = takeCode();
      if (code) void resume(code);
    };
    void resume(takeCode());
    addEventListener("hashchange", onLink);
    return () => removeEventListener("hashchange", onLink);
  }, [enter]);

  return { ...state, enter, signOut };
}
