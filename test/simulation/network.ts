import { route } from "#test/support/api-server/kinds.ts";
import { refusal } from "#test/support/api-server/reads.ts";
import { tablePort } from "./stand-ins/table.ts";
import { openStream } from "./watch-stream.ts";

/** Every injected error says this, which tells it from one of Tender's own. */
export const INJECTED = "simulated fault";
export const UNREACHABLE = "connection refused";
/** A crash, a freeze or a delay matters most between a decision and its effect. */
const WRITE_WEIGHT = 8;
const CLAIM_WEIGHT = 30;

const noAnswer = (cause) => ({ status: 0, body: { message: `${INJECTED}: ${cause}` } });

/** The table as one process reaches it. */
export function faultyTable(sim, process, table) {
  const strikes = (fault) => sim.strikes(fault, process.name);
  function arrive(operation, key, serve) {
    if (strikes("table throttles")) return new Error(`${INJECTED}: ProvisionedThroughputExceededException`);
    if (operation === "get" && key.sk === "lease" && table.get(key)?.expiresAt > sim.now) {
      if (strikes("lease ends early")) table.update(key, { expiresAt: 0 });
    }
    if (operation === "get" || operation === "page") return serve();

    if (strikes("table write lands late")) process.landLate(serve);
    else if (!strikes("table loses its reply")) return serve();
    // The SDK tries again by itself, and then meets its own item.
    else if (serve() && sim.random.chance(0.5)) return serve();
    return new Error(`${INJECTED}: TimeoutError`);
  }
  return tablePort(table, (serve, operation, key, attributes) => {
    const isClaim = operation === "put" && attributes.body?.includes('"type":"claim"');
    if (isClaim) sim.onClaim(key.pk.split("#")[1]);
    return process.request(() => arrive(operation, key, serve), isClaim ? CLAIM_WEIGHT : 1);
  });
}

/** A cluster as one process reaches it. `serve` takes each request that gets through. */
export function faultyApi(sim, process, cluster, serve) {
  const strikes = (fault) => sim.strikes(fault, process.name);

  function obstacle({ body }) {
    if (!cluster.isReachable) return noAnswer(UNREACHABLE);
    if (strikes("cluster throttles")) return { ...refusal(429, INJECTED), retryAfterMs: sim.random.int(1, 4) * 1000 };
    // As an admission webhook may, it quotes what it refuses.
    return (
      strikes("cluster refuses") && refusal(sim.random.pick([403, 422, 500]), `${INJECTED}: ${JSON.stringify(body)}`)
    );
  }

  function read(request) {
    const isCut = request.query?.limit > 1 && strikes("page is short");
    return serve(isCut ? { ...request, query: { ...request.query, limit: "2" } } : request);
  }

  function write(request) {
    if (strikes("write lands late")) process.landLate(() => serve(request));
    else if (strikes("write loses its reply")) serve(request);
    else return serve(request);
    return sim.random.pick([noAnswer("socket hang up"), refusal(504, INJECTED), refusal(408, INJECTED)]);
  }

  function exchange(request, arrive, weight) {
    const { signal } = request;
    if (signal?.aborted) return Promise.resolve(noAnswer("aborted"));
    return new Promise((resolve) => {
      const abort = () => resolve(noAnswer("aborted"));
      signal?.addEventListener("abort", abort);
      void process
        .request(() => obstacle(request) || arrive(request), weight)
        .then(resolve)
        .then(() => signal?.removeEventListener("abort", abort));
    });
  }

  const stream = (request) =>
    route(request.path).type ? { status: 200, lines: openStream(sim, process, cluster, request) } : serve(request);
  return {
    send: (request) => (request.method === "GET" ? exchange(request, read) : exchange(request, write, WRITE_WEIGHT)),
    stream: (request) => exchange(request, stream),
  };
}
