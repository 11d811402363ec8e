import { memo, type ReactNode } from "react";
import { Text } from "../../ui/text.tsx";

/** Line ends and tabs lay the text out, and every other control is made visible. */
export const Lines = memo(({ children }: { children: string }): ReactNode => {
  // Taking whole runs keeps ordinary text in one node, however many lines it has.
  const parts = children.replaceAll("\r\n", "\n").split(/([\t\n -~]+)/);
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts have no other identity
  return parts.map((part, at) => (at % 2 === 1 ? part : part && <Text key={at}>{part}</Text>));
});
