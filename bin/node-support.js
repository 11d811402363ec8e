// Plain JavaScript, because it runs on the Node that turns out to be too old.
const [major, minor] = process.versions.node.split(".").map(Number);

/** Miniflare needs 22.19, and some later releases and builds cannot run TypeScript. */
export const supported = (major > 22 || (major === 22 && minor >= 19)) && Boolean(process.features.typescript);
