import { signBatch } from "#clusters/bridge-protocol.ts";
import { ingest } from "#functions/ingest.ts";
import { reconcile } from "#functions/reconcile.ts";
import { resync } from "#functions/resync.ts";
import { lambdaContext } from "#infra/local/lambda.ts";
import { Journal } from "#journal/journal.ts";
import { clusterRecord, deliverWake, recordingLog } from "./ports.ts";
import { testStore } from "./table.ts";

/**
 * The real handlers on a real table, with no bridge, and a queue that only records: the test delivers each wake. The
 * scope is that of `hub`, or of its `member` where one is named.
 */
export async function testRig(engine, { api, hubApi = api, member, mode = "active" } = {}) {
  const store = await testStore();
  const scope = `${engine.name}/${member ?? "hub"}`;
  const recordOf = (name, hub?) => clusterRecord(name, [engine], { mode, hub });
  const clusters = [recordOf("hub"), recordOf("other"), ...(member ? [recordOf(member, "hub")] : [])];
  const own = clusters[member ? 2 : 0];
  const wakes = [];
  const { log, logs } = recordingLog();
  const ports = {
    ...store,
    engines: [engine],
    queue: { send: async (wake, delay = 0) => wakes.push({ ...wake, delay }) },
    registry: { clusters: async () => clusters },
    log,
    connect: async (name) => (name === "hub" ? hubApi : api),
  };
  const context = (milliseconds = 60_000) => {
    const deadline = Date.now() + milliseconds;
    return lambdaContext("test", () => deadline);
  };

  /** A function instance with its own cache, and whichever ports the test replaces. */
  function instance(overrides = {}) {
    const handler = reconcile({ ...ports, ...overrides });
    return (invocation = context(), hint = {}) => deliverWake(handler, { scope, ...hint }, invocation, logs);
  }

  const ingester = ingest(ports);
  async function post(body, headers, method = "POST") {
    const event = { body, headers, isBase64Encoded: false, requestContext: { http: { method } } };
    const { statusCode, body: reply } = await ingester(event, context());
    return { status: statusCode, ...JSON.parse(reply) };
  }
  const signed = (body, cluster = own) => post(body, signBatch(cluster.name, cluster.bridgeKeys[0], body));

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
    send: (batch, cluster = own) => signed(JSON.stringify({ events: [], gaps: [], watching: [], ...batch }), cluster),
    resync: runResync,
    /** What a scope with no bridge does every five minutes. */
    converge: () => runResync().then(() => wake()),
    snapshot,
    notes: async () => [...(await snapshot()).notes.values()],
    setMode: (next) => Object.assign(own.engines[engine.name], { mode: next, since: store.clock.now() }),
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
