import type { ReactNode } from "react";
import type { NewPreview, Preview, SandboxHandle } from "../../../client/sdk/index.ts";
import { DialogAction, Field } from "../../ui/actions.tsx";
import { When } from "../../ui/format.tsx";
import { Badge, Empty } from "../../ui/notes.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Copyable } from "../../ui/text.tsx";
import { GatedAction } from "./gate.tsx";

const HOUR_MS = 3_600_000;

function Opener({ url, children }: { url: string; children: string }): ReactNode {
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

function made(preview: NewPreview): ReactNode {
  return (
    <>
      <p>
        {preview.public ? "Anybody who knows this address gets in." : "This link holds the key, and is shown only now."}
      </p>
      <Copyable>{preview.url}</Copyable>
      <Opener url={preview.url}>Open the preview</Opener>
    </>
  );
}

const COLUMNS: Columns<Preview> = {
  Port: ({ port }) => <strong>{port}</strong>,
  Address: ({ url }) => <Opener url={url}>{url}</Opener>,
  Access: (preview) => (preview.public ? <Badge tone="warn">public</Badge> : <Badge>private</Badge>),
  Expires: ({ expiresAt }) => <When at={expiresAt} />,
};

export function Previews({ sandbox: { id, previews } }: { sandbox: SandboxHandle }): ReactNode {
  const create = (form: FormData, signal: AbortSignal): Promise<NewPreview> =>
    previews.create(Number(form.get("port")), {
      public: form.get("access") === "public",
      expiresInMs: Number(form.get("lasts")),
      signal,
    });
  const columns: Columns<Preview> = {
    ...COLUMNS,
    "": (preview) => (
      <DialogAction label="Revoke" title="Revoke this preview?" look="danger" run={() => previews.revoke(preview.id)}>
        <p>The link to port {preview.port} stops working, and its open connections close.</p>
      </DialogAction>
    ),
  };
  return (
    <>
      <div className="row">
        <p className="muted fill">A private address opens in a browser that has followed its link once.</p>
        <GatedAction label="Create preview" look="primary" run={create} done={made}>
          <Field label="Port" hint="Nothing has to listen on it yet.">
            <input name="port" type="number" min={1} max={65_535} placeholder="3000" required />
          </Field>
          <div className="pairs">
            <Field label="Access">
              <select name="access">
                <option value="private">Private: needs the link</option>
                <option value="public">Public: anybody</option>
              </select>
            </Field>
            <Field label="Lasts">
              <select name="lasts" defaultValue={24 * HOUR_MS}>
                <option value={HOUR_MS}>An hour</option>
                <option value={24 * HOUR_MS}>A day</option>
                <option value={7 * 24 * HOUR_MS}>A week</option>
              </select>
            </Field>
          </div>
        </GatedAction>
      </div>
      <PagedTable
        label="Previews"
        queryKey={["previews", id]}
        listing={previews.list()}
        columns={columns}
        keyOf={(preview) => preview.id}
        empty={
          <Empty title="No previews">
            <p>A preview is a link to a web server in this sandbox. Start one, then create a preview of its port.</p>
            <Copyable>python3 -m http.server 3000</Copyable>
          </Empty>
        }
      />
    </>
  );
}
