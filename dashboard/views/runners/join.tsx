import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { NewRunner } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { DialogAction, Field, textOf } from "../../ui/actions.tsx";
import { wordsOf } from "../../ui/fields.tsx";
import { TenantChoice } from "../../ui/names.tsx";
import { Copyable } from "../../ui/text.tsx";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function JoinCommand({ runner: { id, token } }: { runner: NewRunner }): ReactNode {
  const plane = usePlane();
  const { data } = useQuery({ queryKey: ["runners", id], queryFn: () => plane.runners.get(id) });
  return (
    <>
      <p>Run this on a Linux host that has Sandplane installed. The token works once, within a day.</p>
      <Copyable>{`SANDPLANE_TOKEN=${token} \\\n  sandplane runner --url ${plane.url} --base /var/lib/sandplane`}</Copyable>
      <p className="muted">
        The base is the folder where it keeps its identity and its sandboxes. A runner that comes back needs its old
        one.
        {LOOPBACK.test(location.hostname) && " From another machine, use an address of this one that it can reach."}
      </p>
      <p role="status" className={`note ${data?.state === "online" ? "good" : "plain"}`}>
        {data?.state === "online" ? "It is online." : "Waiting for it to connect…"}
      </p>
    </>
  );
}

function labelOf(word: string): [string, string] {
  const [, key, value] = /^([^=]+)=(.*)$/.exec(word) ?? [];
  if (key === undefined || value === undefined) throw new Error(`the label ${word} is not KEY=VALUE`);
  return [key, value];
}

export function AddRunner(): ReactNode {
  const { runners } = usePlane();
  const create = (form: FormData): Promise<NewRunner> =>
    runners.create({
      name: textOf(form, "name") ?? "",
      labels: Object.fromEntries(wordsOf(form, "labels")?.map(labelOf) ?? []),
      tenantId: textOf(form, "tenantId"),
    });
  return (
    <DialogAction
      label="Add a runner"
      submit="Get the command"
      look="primary"
      run={create}
      done={(runner) => <JoinCommand runner={runner} />}
    >
      <Field label="Name">
        <input name="name" required autoComplete="off" placeholder="my-host" />
      </Field>
      <Field label="Labels" hint="Sandboxes can ask for them with runnerLabels.">
        <input name="labels" autoComplete="off" placeholder="region=eu, disk=ssd" />
      </Field>
      <TenantChoice none="Shared by all" />
    </DialogAction>
  );
}
