export * from "#sdk/node";
