import { newBridgeKey, signBatch } from "#clusters/bridge-protocol.ts";
import { ingest } from "#functions/ingest.ts";
import { reconcile } from "#functions/reconcile.ts";
import { resync } from "#functions/resync.ts";
import { lambdaContext } from "#infra/local/lambda-context.ts";
import { Journal } from "#journal/journal.ts";
import { testStore } from "./table.ts";

/** The real handlers on a real table, with no bridge, and a queue that only records: the test delivers each wake. */
export async function testRig(engine, { api, mode = "active" } = {}) {
  const store = await testStore();
  const scope = `${engine.name}/hub`;
  const recordOf = (name) => ({
    format: 1,
    name,
    bridgeKeys: [newBridgeKey()],
    engines: { [engine.name]: { mode, since: 1, settings: {} } },
  });
  const clusters = [recordOf("hub"), recordOf("other")];
  const wakes = [];
  const logs = [];
  const log = (message, fields) => logs.push({ message, ...fields });
  const ports = {
    ...store,
    engines: [engine],
    queue: { send: async (wake, delay = 0) => wakes.push({ ...wake, delay }) },
    registry: { clusters: async () => clusters },
    log: { debug() {}, info: log, warn: log, error: log },
    connect: async () => api,
  };
  const context = (milliseconds = 60_000) => {
    const deadline = Date.now() + milliseconds;
    return lambdaContext("test", () => deadline);
  };

  /** A function instance with its own cache, and whichever ports the test replaces. */
  function instance(overrides = {}) {
    const handler = reconcile({ ...ports, ...overrides });
    return async (invocation = context()) => {
      const Records = [{ messageId: "1", body: JSON.stringify({ scope }) }];
      const { batchItemFailures } = await handler({ Records }, invocation);
      if (batchItemFailures.length > 0) throw new Error(`The wake failed: ${JSON.stringify(logs.at(-1))}`);
    };
  }

  const ingester = ingest(ports);
  async function post(body, headers, method = "POST") {
    const event = { body, headers, isBase64Encoded: false, requestContext: { http: { method } } };
    const { statusCode, body: reply } = await ingester(event, context());
    return { status: statusCode, ...JSON.parse(reply) };
  }
  const signed = (body, cluster = clusters[0]) => post(body, signBatch(cluster.name, cluster.bridgeKeys[0], body));

  async function snapshot() {
    const journal = new Journal(store, scope);
    await journal.catchUp();
    return journal.snapshot;
  }

  const wake = instance();
  const runResync = (time = new Date()) => resync(ports)({ time: time.toISOString() }, context());
  return {
    ...store,
    ports,
    scope,
    clusters,
    wakes,
    logs,
    context,
    instance,
    wake,
    post,
    signed,
    send: (batch) => signed(JSON.stringify({ events: [], gaps: [], watching: [], ...batch })),
    resync: runResync,
    /** What a scope with no bridge does every five minutes. */
    converge: () => runResync().then(() => wake()),
    snapshot,
    notes: async () => [...(await snapshot()).notes.values()],
    setMode: (next) => Object.assign(clusters[0].engines[engine.name], { mode: next, since: store.clock.now() }),
  };
}

/** Passes each write through `handle(request, send)`, and keeps them in `writes`. */
export function intercept(api, handle = (_request, send) => send()) {
  const writes = [];
  async function send(request) {
    if (request.method === "GET") return api.send(request);
    writes.push(request);
    return handle(request, (overrides = {}) => api.send({ ...request, ...overrides }));
  }
  return { writes, send, stream: (request) => api.stream(request) };
}

/** A promise that the test resolves by hand. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}
