// The source in a checkout, and the build once installed: see package.json in this folder.
export * from "#sdk";
