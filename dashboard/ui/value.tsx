import type { ReactNode } from "react";
import { Text } from "./text.tsx";

/** Any JSON, whole. Each string has a box of its own, so none can pass for its neighbour or for a field. */
export function Value({ of }: { of: unknown }): ReactNode {
  if (typeof of === "string")
    return (
      <pre className="value">
        <Text lines>{of}</Text>
      </pre>
    );
  if (typeof of !== "object" || of === null || Object.keys(of).length === 0) return <code>{JSON.stringify(of)}</code>;
  if (Array.isArray(of))
    return (
      <ol className="values">
        {of.map((item, at) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: an item has only its place
          <li key={at}>
            <Value of={item} />
          </li>
        ))}
      </ol>
    );
  return (
    <dl className="fields">
      {Object.entries(of).map(([key, item]) => (
        <div key={key}>
          <dt>
            <Text>{key}</Text>
          </dt>
          <dd>
            <Value of={item} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
