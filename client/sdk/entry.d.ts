/// <reference lib="esnext.disposable" />
export * from "#sdk";
