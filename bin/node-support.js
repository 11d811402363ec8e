// Plain JavaScript, because it runs on the Node that turns out to be too old.
const [major, minor] = process.versions.node.split(".").map(Number);

/** Miniflare needs 22.19. */
export const recent = major > 22 || (major === 22 && minor >= 19);

/** For a checkout. Some later releases and builds cannot run TypeScript. */
export const supported = recent && Boolean(process.features.typescript);
