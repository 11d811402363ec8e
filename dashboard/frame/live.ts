import { useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { hasCode, type PlaneEvent } from "../../client/sdk/index.ts";
import { useSession } from "../session.tsx";

const THROTTLE_MS = 1000;
const RECONNECT_MS = 5000;

/** The first word of each query's key that an event makes stale. */
const STALE: Record<PlaneEvent["kind"], string[]> = {
  sandbox: ["sandboxes", "runners", "summary", "tenants"],
  exec: ["execs", "summary"],
  approval: ["approvals", "summary"],
  runner: ["runners", "sandboxes"],
  reset: ["sandboxes", "execs", "approvals", "runners", "summary", "tenants"],
};

/** Keeps the queries on the page up to date, and tells whether the feed is connected. */
export function useLive(): boolean {
  const { plane, signOut } = useSession();
  const queries = useQueryClient();
  const [isLive, setLive] = useState(false);
  const [isVisible, setVisible] = useState(!document.hidden);

  useEffect(() => {
    const onChange = (): void => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", onChange);
    return () => document.removeEventListener("visibilitychange", onChange);
  }, []);

  useEffect(() => {
    // A browser has six HTTP/1.1 connections to a host for all of its tabs, so a hidden one holds none.
    if (!isVisible) return;
    const stop = new AbortController();
    const stale = new Set<string>();
    let reconnect: number | undefined;
    const refresh = (): void => {
      for (const word of stale) {
        // A read that is under way may predate the change, and cancelling each would starve a slow one.
        if (queries.isFetching({ queryKey: [word] }) === 0) stale.delete(word);
        void queries.invalidateQueries({ queryKey: [word] }, { cancelRefetch: false });
      }
    };
    const follow = async (): Promise<void> => {
      try {
        for await (const { kind } of plane.events({ signal: stop.signal })) {
          setLive(true);
          for (const word of STALE[kind] ?? []) stale.add(word);
        }
      } catch (error) {
        if (stop.signal.aborted) return;
        if (hasCode(error, "unauthorized")) return signOut(error);
        setLive(false);
        if (!hasCode(error, "forbidden")) reconnect = window.setTimeout(follow, RECONNECT_MS);
      }
    };
    const refreshing = setInterval(refresh, THROTTLE_MS);
    void follow();
    return () => {
      stop.abort();
      clearInterval(refreshing);
      clearTimeout(reconnect);
    };
  }, [plane, queries, signOut, isVisible]);

  return isLive;
}
