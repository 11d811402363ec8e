import worker from "../../src/index.ts";

export * from "../../src/index.ts";

/** The product's Worker, with one line in its log to show that a test reads that log. */
export default {
  ...worker,
  fetch(request, env, context) {
    if (request.url.endsWith("/v1/secrets")) console.error("secrets were listed");
    return worker.fetch(request, env, context);
  },
};
