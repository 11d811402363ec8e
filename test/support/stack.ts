import { chmodSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPlane } from "../../client/cli/local/plane.ts";
import { newSecret } from "../../protocol/ids.ts";
import { apiClient } from "./api.ts";
import { type RunnerOptions, removeFolder, TestRunner } from "./runner.ts";

export interface StackOptions {
  /** How to start the first runner, or false for none. */
  runner?: RunnerOptions | false;
  /** A Worker entry that wraps the product's own. */
  main?: string;
  previewDomain?: string;
}

/** The real thing on loopback: the Worker on workerd with D1, and runners as processes of their own. */
export async function startStack({ runner: first = {}, main, previewDomain }: StackOptions = {}) {
  const folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
  chmodSync(folder, 0o755);
  const adminToken = newSecret("sp");
  const { url, miniflare } = await startPlane({
    host: "127.0.0.1",
    port: 0,
    folder: join(folder, "plane"),
    adminToken,
    secretsKey: newSecret("sp"),
    main,
    previewDomain,
  });
  const admin = apiClient(url, adminToken);
  const runners: TestRunner[] = [];

  const addRunner = async (options: RunnerOptions = {}) => {
    const { id, token } = await admin.ok("POST", "/v1/runners", {
      name: `runner-${runners.length}`,
      ...options.register,
    });
    const runner = new TestRunner(id, join(folder, id), { url, ...options });
    runners.push(runner);
    await runner.start(token);
    return runner;
  };

  /** A client for a new tenant. */
  const addTenant = async (quota = {}) => {
    const { id } = await admin.ok("POST", "/v1/tenants", { name: crypto.randomUUID(), quota });
    const { token } = await admin.ok("POST", "/v1/tokens", { name: "test", tenantId: id });
    return { tenantId: id as string, ...apiClient(url, token) };
  };

  const stop = async () => {
    await Promise.all(runners.map((runner) => runner.destroy()));
    await miniflare.dispose();
    removeFolder(folder);
  };

  try {
    const { token } = await admin.ok("POST", "/v1/tokens", { name: "test" });
    const runner = (first && (await addRunner(first))) as TestRunner;
    return {
      url,
      token,
      adminToken,
      folder,
      miniflare,
      admin,
      api: apiClient(url, token),
      runner,
      addRunner,
      addTenant,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

export type Stack = Awaited<ReturnType<typeof startStack>>;
