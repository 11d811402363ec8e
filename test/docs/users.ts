import type { Step } from "./plan.ts";

const PLANE = `import { Sandplane } from "sandplane";
const plane = new Sandplane();`;
const SANDBOX = `${PLANE}
const sandbox = await plane.sandboxes.create();`;
const SAVED = "unset SANDPLANE_URL SANDPLANE_TOKEN";
export const REGISTRY = "it fetches packages from a registry";

/** The pages that need only a tenant, and so run at once. The slowest come first. */
export const USERS: Record<string, Step[]> = {
  "examples/README.md": [
    { has: "npm install", cannot: REGISTRY },
    {
      has: "wrangler dev",
      before: `AGENT_KEY=agent-key ANTHROPIC_API_KEY=model-key
        sed -i "s|^MODEL_URL.*|MODEL_URL = '$MODEL_URL'|" examples/agent-worker/wrangler.toml`,
      serves: true,
      after: "eventually curl -s -H 'Authorization: Bearer wrong' http://127.0.0.1:8788",
      prints: /send AGENT_KEY as a bearer token/,
    },
    {
      has: "curl",
      before: "AGENT_KEY=agent-key",
      after: "call /sandboxes",
      prints: /^It is 5050, at try 2\.\{"items":\[\]/,
    },
    {
      has: "attempts.ts",
      fill: { "https://example.com/team/app.git": "$GIT_URL" },
      after: `sandplane exec "$(call /sandboxes | jq -r '.items[].id')" -- sh add.sh 20 22`,
      prints: /^(?=.*one.patch: failed: make)(?=.*three.patch: failed: make).*kept two.patch .* sb\w+\n42\n$/s,
    },
    { has: "acp-agent.ts", prints: /\[allowed\] Modifying.*successfully updated.*\[end_turn\]/s },
  ],
  "README.md": [
    { has: "npm install", cannot: `${REGISTRY}; test/install runs both routes` },
    { has: "sandplane up", isUp: true, prints: /http:\/\/127\.0\.0\.1:8787/ },
    { has: "count.c", before: SAVED, prints: /^sb\w+\n1\n2\n3\n/ },
    {
      has: "credentials.json",
      before: SAVED,
      after: `node -e 'import("sandplane").then((sdk) => new sdk.Sandplane().tenants.get("default")).then(console.log)'`,
      prints: /id: 'default'/,
    },
    { has: "echo hello", prints: /exitCode: 0 \} hello\n/ },
  ],
  "docs/code.md": [
    {
      has: "runCode",
      before: `${SANDBOX}
        await sandbox.files.write("sales.csv", "sold\\n1\\n3\\n");
        await sandbox.files.write("app/Makefile", "all:\\n\\t@echo built with $(CC)\\n");`,
      after: "console.log(run.status, run.results.flatMap(({ data }) => Object.keys(data)).join());",
      prints: /built with clang\nok .*text\/html.*image\/png/,
    },
  ],
  "docs/cli.md": [
    {
      has: "uname -a",
      before: `printf 'pear\\napple\\n' >words.txt; printf 'made:\\n\\techo brought back >made\\n' >Makefile
        echo 'int puts(const char *); int main() { puts("compiled"); }' >main.c`,
      after: "cat made",
      prints: /^Linux .*apple\npear\n.*compiled\n.*brought back\n$/s,
    },
  ],
  "docs/interactive.md": [
    {
      has: "sandplane shell",
      before: `id=$(call /sandboxes -d '{"name": "dev"}' | jq -r .id)
        call /sandboxes/$id/execs -d '{"id": "shell-1", "command": "WAS=before sh", "pty": true, "wait": false}'
        sandplane() {
          keys='echo "answer $((6 * 7)) $WAS"; exit'; [[ $* != *htop ]] || keys=q
          TERM=xterm script -qec "stty rows 24 cols 80; sandplane $*" /dev/null <<<"$keys"
        }`,
      prints: /answer 42 .*answer 42 .*Tasks.*answer 42 before/s,
    },
    { has: "exec.attach()", before: SANDBOX, prints: /42\r\n/ },
    {
      has: "sandplane/node",
      fill: { '"my-agent", args: ["--stdio"]': '"printenv", args: ["MODE"]' },
      prints: /^fast\n$/,
    },
  ],
  "docs/api.md": [
    {
      has: "api /sandboxes",
      before: `id=$(call /sandboxes -d '{"name": "demo", "limits": {"memoryMb": 1024}}' | jq -r .id)
        printf 'all:\\n\\t@true\\n' | call "/sandboxes/$id/files?path=Makefile" -T - >/dev/null`,
      prints: /"stdout":"hello\\n".*event: end.*"exitCode":0/s,
    },
  ],
  "docs/audit.md": [
    {
      has: "sandplane audit",
      before: `id=$(call /sandboxes -d '{"name": "build"}' | jq -r .id)
        call /sandboxes/$id/execs -d '{"command": "true"}' >/dev/null
        ! call /tenants -d '{"name": "mine"}' &>/dev/null
        logged() { call /audit | jq -e 'any(.items[]; .outcome == "refused")' >/dev/null; }
        eventually logged`,
      fill: { "2030-01-01": "2020-01-01" },
      after: "jq -r .action audit.jsonl",
      prints: /tenant\.create.*exec\.start.*\nsandbox\.create\n/s,
    },
    {
      has: "plane.audit",
      before: `${PLANE}
        const lastSeenId = (await plane.audit.list({ action: "sandbox.create" }).first())?.id;
        const store = async (entry: { action: string }) => console.log("stored", entry.action);`,
      prints: /tenant\.create\n(?!.*stored sandbox\.create).*stored exec\.start/s,
    },
  ],
  "docs/budgets.md": [
    {
      has: "tenants update",
      before: "SANDPLANE_TOKEN=$ADMIN_TOKEN",
      fill: { TENANT: "$TENANT_ID" },
      after: "call /tenants/$TENANT_ID | jq -c '.quota | [.execs, .cpuSecondsPerDay, .requestsPerSecond]'",
      prints: /\[null,3600,100\]/,
    },
    {
      has: "sandplane usage",
      before: `sandplane run --label team=blue -- true
        counted() { call '/usage?by=label:team' | grep -q blue; }; eventually counted`,
      fill: { "2027-01-01": "$(date -ud yesterday +%F)" },
      prints: /blue/,
    },
  ],
  "docs/e2b.md": [
    {
      has: "E2B_API_URL",
      before: "set -a",
      fill: { "https://sandplane.example": "$SANDPLANE_URL", "e2b_...": "e2b_$(echo $SANDPLANE_TOKEN | cut -c4-)" },
      after: `node -e 'const sandbox = await (await import("e2b")).Sandbox.create();
        console.log((await sandbox.commands.run("uname")).stdout); await sandbox.kill()'`,
      prints: /^Linux\n/,
    },
  ],
  "docs/files.md": [
    {
      has: "files/archive",
      before: `ID=$(call /sandboxes -d '{"name": "files"}' | jq -r .id); echo 'echo built' >build.sh
        call /sandboxes/$ID/execs -d '{"command": "mkdir out; echo report >out/report.pdf; echo log >out/log"}'`,
      after: `cat report.pdf log; call /sandboxes/$ID/execs -d '{"command": "bin/build.sh"}'`,
      prints: /report\nlog\n.*"stdout":"built\\n"/,
    },
    {
      has: "upload=",
      before: `ID=$(call /sandboxes -d '{"name": "files"}' | jq -r .id); api() { call "/sandboxes/$ID/$1" "\${@:2}"; }
        head -c 32M /dev/zero >part-1; echo tail >part-2`,
      after: "api 'files?path=model.bin' | cmp - <(cat part-1 part-2) && echo same",
      prints: /same\n$/,
    },
  ],
  "docs/images.md": [
    { has: "python:3.13", cannot: "it pulls from Docker Hub" },
    {
      has: "images login",
      before: "echo password >token.txt",
      after: "call /registries",
      prints: /ghcr\.io +me.*"items":\[\]/s,
    },
    {
      has: "images import",
      before: 'docker() { cp "$PROJECT/saved.tar" "$3"; }',
      fill: {
        "sandplane images rm": "eventually sandplane run --image team/tool:1 -- busybox echo ran\nsandplane images rm",
      },
      prints: /ran\n.*system/s,
    },
    { has: "docker build", cannot: "the builds pull from Docker Hub and package registries" },
  ],
  "docs/mcp.md": [{ has: "claude mcp add", cannot: "it configures another vendor's client, for an outside host" }],
  "docs/network.md": [{ has: "packages.example.com", cannot: REGISTRY }],
  "docs/policy.md": [
    {
      has: "profiles put",
      before: `echo '{"locked": ["network"]}' >reviewer.json`,
      after: `call /tokens | jq -c '.items[] | select(.name == "agent") | .profiles'`,
      prints: /sp_\w+.*\["reviewer"\]/s,
    },
    {
      has: "tokens.create",
      before: `${PLANE}
        const [{ id: sandboxId }] = [await plane.sandboxes.create(), await plane.sandboxes.create()];`,
      after: `const bound = new Sandplane({ token });
        console.log((await (await bound.sandboxes.get(sandboxId)).exec("echo mine")).stdout);
        await bound.sandboxes.create().catch((error) => console.log(error.code));`,
      prints: /^mine\n\nforbidden\n$/,
    },
  ],
  "docs/previews.md": [
    {
      has: "sandplane forward",
      before: `id=$(call /sandboxes -d '{"name": "web"}' | jq -r .id)
        call /sandboxes/$id/execs -d '{"command": "echo served >api; python3 -m http.server 3000", "wait": false}'`,
      fill: { "pv...": "$(call /sandboxes/$id/previews | jq -r '.items[0].id')" },
      serves: true,
      after: "eventually curl -fs http://127.0.0.1:8080/api",
      prints: /http:\/\/5173-sb\w+\.localhost:8787\/\?sandplane_preview=spv_.*public.*served\n$/s,
    },
    {
      has: "previews.create",
      before: `import { appendFileSync } from "node:fs";
        ${SANDBOX}
        appendFileSync(String(process.env.HOSTS_FILE), "127.0.0.1 5173-" + sandbox.id + ".localhost\\n");
        await sandbox.files.write("api", "served");
        for (const port of ["5173", "5432"]) {
          for await (const _ of await sandbox.start(["python3", "-um", "http.server", port])) break;
        }`,
      fill: { "await fetch(": "const answer = await fetch(" },
      after: `await writable.getWriter().write(new TextEncoder().encode("GET /api HTTP/1.0\\r\\n\\r\\n"));
        console.log(answer.status, await new Response(readable).text());
        process.exit();`,
      prints: /^200 HTTP.*served\n$/s,
    },
  ],
  "docs/rhema.md": [{ has: "x-rhema-token", prints: /Linux/ }],
  "docs/sdk.md": [
    { has: "await using", prints: /exitCode: 0 \}\nhi\n$/ },
    {
      has: "files.watch",
      before: `import { openAsBlob, writeFileSync } from "node:fs";
        ${SANDBOX}
        writeFileSync("big.bin", "12345");
        await sandbox.exec("mkdir src; echo built >build.log");
        await sandbox.start("while sleep 0.1; do touch src/main.c; done", { timeoutMs: 60_000 });`,
      fill: { "console.log(type, path);": "{ console.log(type, path); break; }" },
      after: "console.log(head); await sandbox.delete();",
      prints: /^5\n\w+ .*main\.c\nbuilt\n/,
    },
  ],
  "docs/secrets.md": [{ has: "secrets put", before: "echo the-real-token >token.txt", prints: /signed in$/ }],
};
