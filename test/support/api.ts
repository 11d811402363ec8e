export interface Answer {
  status: number;
  // biome-ignore lint/suspicious/noExplicitAny: tests assert on the shape themselves
  body: any;
}

/** Plain REST, with no retries, so that tests see exactly what the API answers. */
export function apiClient(url: string, token: string) {
  const raw = (method: string, path: string, init: RequestInit = {}) =>
    fetch(url + path, { ...init, method, headers: { authorization: `Bearer ${token}`, ...init.headers } });

  const send = async (method: string, path: string, body?: unknown, headers = {}): Promise<Answer> => {
    const payload = body === undefined || body instanceof Uint8Array ? body : JSON.stringify(body);
    const response = await raw(method, path, { body: payload, headers });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  };

  /** The body of an answer that must be a success. */
  const ok = async (method: string, path: string, body?: unknown) => {
    const answer = await send(method, path, body);
    if (answer.status >= 300) throw new Error(`${method} ${path}: ${answer.status} ${JSON.stringify(answer.body)}`);
    return answer.body;
  };

  const handle = (id: string) => {
    const path = `/v1/sandboxes/${id}`;
    return {
      id,
      path,
      get: () => ok("GET", path),
      exec: (command: string, options = {}) => ok("POST", `${path}/execs`, { command, ...options }),
      /** Starts an exec without waiting, and returns its path. */
      start: async (command: string, options = {}) =>
        `${path}/execs/${(await ok("POST", `${path}/execs`, { command, wait: false, ...options })).id}`,
      delete: () => ok("DELETE", path),
    };
  };

  const create = async (settings = {}) => handle((await ok("POST", "/v1/sandboxes", settings)).id);

  return { url, token, raw, send, ok, handle, create };
}

export type Api = ReturnType<typeof apiClient>;
