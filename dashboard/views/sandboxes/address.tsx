import { type ComponentProps, type ReactNode, useEffect } from "react";
import { useSearch } from "wouter";

type Changes = Record<string, string | undefined>;

function addressWith(changes: Changes): string {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.href;
}

export function setQuery(changes: Changes, how: "pushState" | "replaceState" = "pushState"): void {
  history[how](null, "", addressWith(changes));
}

/** A value that a view keeps in the address. The router would carry it into the next view, so it leaves with this one. */
export function useQueryValue(name: string): string | undefined {
  useSearch();
  useEffect(() => () => setQuery({ [name]: undefined }, "replaceState"), [name]);
  return new URLSearchParams(location.search).get(name) || undefined;
}

export function QueryLink({ to, ...rest }: { to: Changes } & ComponentProps<"a">): ReactNode {
  return (
    <a
      {...rest}
      href={addressWith(to)}
      onClick={(event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
        event.preventDefault();
        setQuery(to);
      }}
    />
  );
}
