import type { Step } from "./plan.ts";

const DOCKER = "it needs a Docker engine, and an image built from Docker Hub's; `npm run test:image` covers it";

/** The pages about hosts and deployments, which run one at a time. */
export const OPERATORS: Record<string, Step[]> = {
  "docs/backends.md": [{ has: "--backend e2b", cannot: "it needs E2B's hosted service" }],
  "docs/containers.md": [
    { has: "docker build", cannot: DOCKER },
    { has: "compose.sibling.yaml", cannot: DOCKER },
    { has: "compose.bubblewrap.yaml up", cannot: DOCKER },
    { has: "runner doctor", cannot: DOCKER },
    { has: "compose.up.yaml", cannot: DOCKER },
    { has: "systemctl", cannot: "it needs systemd; `npm run test:systemd` covers it" },
  ],
  "docs/deploying.md": [
    { has: "wrangler login", cannot: "it needs a Cloudflare account; test/deploy runs it against a mock" },
    {
      has: "doctor --url",
      before: "SANDPLANE_TOKEN=$ADMIN_TOKEN",
      fill: { "https://sandboxes.example.com": "$SANDPLANE_URL --idle 1s" },
      prints: /\bok +exec\b|\bexec +ok\b/,
    },
    {
      has: "sandplane up",
      fill: { "/var/lib": "$PWD/lib", "previews.example": "previews.example --port 8790 &" },
      after: "eventually sandplane health --base lib/sandplane; eventually jq .url lib/sandplane/credentials.json",
      prints: /"http:\/\/127\.0\.0\.1:8790"/,
    },
    {
      has: "tar --create",
      fill: { "/var/lib": "$PWD/lib", "tar --extract": "mv lib/sandplane lost\ntar --extract" },
      after: "diff -r lost/plane lib/sandplane/plane; cmp {lost,lib/sandplane}/secrets.json; echo restored",
      prints: /restored/,
    },
  ],
  "docs/operating.md": [
    { has: "npm run dev", cannot: "it needs a checkout; test/plane/deploy.test.ts runs `wrangler dev` in one" },
    {
      has: "runners create",
      fill: { "/var/lib/sandplane": "$PWD/runner" },
      serves: true,
      after: `SANDPLANE_TOKEN=$ADMIN_TOKEN
        online() { call /runners | jq -e '.items[] | select(.name == "my-host" and .state == "online")'; }
        eventually online`,
      prints: /"state": "online"/,
    },
  ],
};
