/// <reference lib="esnext.disposable" />
/// <reference types="node" />
export * from "#sdk/node";
