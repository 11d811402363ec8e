import { Component, type ReactNode, Suspense } from "react";
import { messageOf } from "../../protocol/errors.ts";
import { Empty } from "../ui/notes.tsx";
import { Text } from "../ui/text.tsx";

/** Holds a view while its code loads, and keeps the menu working if it fails. */
export class Boundary extends Component<{ children: ReactNode }, { failure?: string }> {
  override state: { failure?: string } = {};

  static getDerivedStateFromError(error: unknown): { failure: string } {
    return { failure: messageOf(error) };
  }

  override render(): ReactNode {
    const { failure } = this.state;
    if (failure === undefined)
      return <Suspense fallback={<p className="muted loading">Loading…</p>}>{this.props.children}</Suspense>;
    return (
      <Empty title="This page could not be shown">
        <code>
          <Text>{failure}</Text>
        </code>
        <p>If the control plane was upgraded or the connection dropped, reloading mends it.</p>
        <button type="button" onClick={() => location.reload()}>
          Reload
        </button>
      </Empty>
    );
  }
}
