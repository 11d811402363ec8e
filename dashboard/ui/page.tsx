import type { ReactNode } from "react";
import { Text } from "./text.tsx";

interface Props {
  title: string;
  /** One line under the title. */
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, about, actions, children }: Props): ReactNode {
  return (
    <>
      <title>{`${title} · Sandplane`}</title>
      <header className="page-head">
        <div>
          <h1>
            <Text>{title}</Text>
          </h1>
          {about && <p className="muted">{about}</p>}
        </div>
        <div className="row">{actions}</div>
      </header>
      <div className="stack">{children}</div>
    </>
  );
}

export function Card({ title, actions, children }: Omit<Props, "about">): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div className="row">{actions}</div>
      </header>
      {children}
    </section>
  );
}
