import type { OpenBackend } from "../backend.ts";

export const openNsjail: OpenBackend = () => Promise.reject(new Error("it is not built"));
