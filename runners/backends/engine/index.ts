import type { OpenBackend } from "../backend.ts";

export const openDocker: OpenBackend = () => Promise.reject(new Error("it is not built"));
export const openPodman: OpenBackend = () => Promise.reject(new Error("it is not built"));
