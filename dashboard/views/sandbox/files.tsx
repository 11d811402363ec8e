import { type ReactNode, useRef } from "react";
import type { FileInfo, SandboxHandle } from "../../../client/sdk/index.ts";
import { useSession } from "../../session.tsx";
import { Field } from "../../ui/actions.tsx";
import { showBytes, When } from "../../ui/format.tsx";
import { Empty } from "../../ui/notes.tsx";
import { type Columns, PagedTable } from "../../ui/table.tsx";
import { Text } from "../../ui/text.tsx";
import { QueryLink, useQueryValue } from "../sandboxes/address.tsx";
import { FileView } from "./file-view.tsx";
import { GatedAction } from "./gate.tsx";
import { pathIn, useTransfers } from "./transfers.tsx";

function Crumbs({ folder }: { folder: string }): ReactNode {
  const names = folder.split("/").filter(Boolean);
  const paths = ["/", ...names.map((_, at) => `/${names.slice(0, at + 1).join("/")}`)];
  return (
    <nav className="crumbs" aria-label="Folder">
      {paths.map((path, at) => (
        <QueryLink
          key={path}
          className="crumb"
          to={{ folder: path, file: undefined }}
          aria-current={at === names.length}
        >
          <Text>{names[at - 1] ?? "root"}</Text>
        </QueryLink>
      ))}
    </nav>
  );
}

function Name({ name, path, type, target }: FileInfo): ReactNode {
  const shown = <Text>{target === undefined ? name : `${name} → ${target}`}</Text>;
  if (type === "other") return <span className="entry">{shown}</span>;
  const to = type === "directory" ? { folder: path, file: undefined } : { file: path };
  return (
    <>
      <QueryLink to={to} className={`lead entry ${type}`}>
        {shown}
      </QueryLink>
      {/* A listing does not say what kind of thing a link leads to. */}
      {type === "symlink" && (
        <QueryLink to={{ folder: path, file: undefined }} className="aside">
          open as folder
        </QueryLink>
      )}
    </>
  );
}

const COLUMNS: Columns<FileInfo> = {
  Name: (file) => <Name {...file} />,
  Size: ({ type, size }) => <span className="whole">{type === "file" && showBytes(size)}</span>,
  Mode: ({ mode, owner }) => (
    <code className="muted whole">
      <Text>{`${mode.toString(8)} ${owner}`}</Text>
    </code>
  ),
  Changed: ({ modifiedAt }) => <When at={modifiedAt} />,
};

export function Files({ sandbox }: { sandbox: SandboxHandle }): ReactNode {
  const { files } = sandbox;
  const folder = useQueryValue("folder") ?? "/workspace";
  const viewed = useQueryValue("file");
  const canWrite = useSession().can("write");
  const picker = useRef<HTMLInputElement>(null);
  const { upload, download, isBusy, note, question } = useTransfers(sandbox);
  const columns: Columns<FileInfo> = {
    ...COLUMNS,
    "": (file) => (
      <>
        {file.type === "file" && (
          <button type="button" disabled={isBusy} onClick={() => download(file)}>
            Download
          </button>
        )}
        {canWrite && (
          <GatedAction
            label="Delete"
            title={file.type === "directory" ? "Delete this folder and all in it?" : "Delete this file?"}
            look="danger"
            run={(_, signal) => files.remove(file.path, { recursive: file.type === "directory", signal })}
          >
            <pre>
              <Text>{file.path}</Text>
            </pre>
          </GatedAction>
        )}
      </>
    ),
  };
  return (
    <>
      <div className="row">
        <Crumbs folder={folder} />
        {canWrite && (
          <>
            <GatedAction
              label="New folder"
              run={(form, signal) => files.mkdir(pathIn(folder, `${form.get("name")}`), { signal })}
            >
              <Field label="Name">
                <input name="name" required autoComplete="off" autoCapitalize="off" />
              </Field>
            </GatedAction>
            <button type="button" className="primary" disabled={isBusy} onClick={() => picker.current?.click()}>
              Upload
            </button>
          </>
        )}
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            upload(folder, Array.from(target.files ?? []));
            target.value = "";
          }}
        />
      </div>
      {note}
      {question}
      {viewed && <FileView key={viewed} sandbox={sandbox} path={viewed} download={isBusy ? undefined : download} />}
      <PagedTable
        label="Files"
        queryKey={["files", sandbox.id, folder]}
        listing={files.list(folder, { pageSize: 100 })}
        columns={columns}
        keyOf={({ path }) => path}
        empty={<Empty title="This folder is empty">Choose Upload to put files here.</Empty>}
      />
    </>
  );
}
