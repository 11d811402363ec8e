import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import type { Network, Sandbox } from "../../../client/sdk/index.ts";
import { usePlane } from "../../session.tsx";
import { DialogAction, Field, textOf } from "../../ui/actions.tsx";

function networkOf(form: FormData): Network | undefined {
  const network = textOf(form, "network") as "on" | "off" | "allow" | undefined;
  return network === "allow" ? { allow: textOf(form, "hosts")?.match(/[^\s,]+/g) ?? [] } : network;
}

function Fields(): ReactNode {
  const plane = usePlane();
  const [network, setNetwork] = useState("");
  // Only suggestions, so a token that may not list profiles can still name one.
  const { data: profiles } = useQuery({
    queryKey: ["profiles", "suggested"],
    queryFn: () => plane.profiles.list({ pageSize: 200 }).page(),
  });
  return (
    <>
      <Field label="Name" hint="Optional. If a live sandbox has it, that one opens.">
        <input name="name" autoComplete="off" />
      </Field>
      <div className="pairs">
        <Field label="Profile">
          <input name="profile" list="profiles" placeholder="default" autoComplete="off" />
        </Field>
        <Field label="Image">
          <input name="image" placeholder="The profile's, or the runner's" autoCapitalize="off" />
        </Field>
        <Field label="Network">
          <select name="network" value={network} onChange={({ target }) => setNetwork(target.value)}>
            <option value="">As in the profile</option>
            <option value="off">Off</option>
            <option value="allow">Only some hosts</option>
            <option value="on">On</option>
          </select>
        </Field>
        <Field label="Tier">
          <select name="tier">
            <option value="">As in the profile</option>
            <option value="read_only">read_only: asks for each change</option>
            <option value="sandbox_edit">sandbox_edit: free inside it</option>
            <option value="full_access">full_access: never asks</option>
          </select>
        </Field>
      </div>
      {network === "allow" && (
        <Field label="Hosts" hint="Separated by spaces. Without a port, 80 and 443.">
          <input name="hosts" required placeholder="github.com *.npmjs.org" autoCapitalize="off" />
        </Field>
      )}
      <datalist id="profiles">
        {profiles?.items.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

export function CreateSandbox(): ReactNode {
  const plane = usePlane();
  const [, navigate] = useLocation();
  const run = async (form: FormData): Promise<void> => {
    const [name, profile, image, tier] = ["name", "profile", "image", "tier"].map((field) => textOf(form, field));
    const settings = { name, profile, image, tier: tier as Sandbox["tier"] | undefined, network: networkOf(form) };
    // Pulling an image can take minutes, which its own page shows better than a dialog.
    const { id } = await plane.sandboxes.create({ ...settings, wait: false });
    navigate(`/sandboxes/${id}`);
  };
  return (
    <DialogAction label="Create sandbox" look="primary" run={run}>
      <Fields />
    </DialogAction>
  );
}
