import { EXPIRED, watch } from "#test/support/api-server/reads.ts";

const END = Symbol("end");

/** The lines of one watch request. They keep their order, but can be late, and the stream can fail in several ways. */
export function openStream(sim, process, cluster, request) {
  const strikes = (fault) => sim.strikes(fault, process.name);
  const arrived = [];
  let notify = () => {};
  let lastArrival = 0;
  let isOpen = true;
  let stopWatching = () => {};

  function send(item, delay = sim.random.int(1, 6)) {
    lastArrival = Math.max(lastArrival, sim.now + delay);
    sim.after(lastArrival - sim.now, () => {
      arrived.push(item);
      process.resume(notify);
    });
  }

  /** With no last words, the client is left waiting. */
  function close(...lastWords) {
    if (!isOpen) return;
    isOpen = false;
    stopWatching();
    cluster.connections.delete(cut);
    for (const item of lastWords) send(item);
  }

  function emit(event) {
    if (!isOpen) return;
    if (event === EXPIRED || strikes("watch gets a 410")) close(EXPIRED, END);
    else if (strikes("watch breaks")) cut();
    else if (strikes("watch falls silent")) close();
    else if (strikes("event is delayed")) send(event, sim.random.span(50, 15_000));
    else if (!strikes("event is lost unnoticed")) send(event);
  }

  function timeOut() {
    const version = Math.max(cluster.etcd.revision, request.query.resourceVersion);
    close({ type: "BOOKMARK", object: { metadata: { resourceVersion: String(version) } } }, END);
  }

  const cut = () => close(new Error("connection reset"));
  cluster.connections.add(cut);
  stopWatching = watch(cluster.etcd, request, emit);
  if (!isOpen) stopWatching();
  sim.after(request.query.timeoutSeconds * 1000, timeOut);
  request.signal.addEventListener("abort", () => close());

  return (async function* lines() {
    while (!request.signal.aborted) {
      const item = arrived.shift();
      if (item === END) return;
      if (item instanceof Error) throw item;
      if (item) yield JSON.stringify(item);
      else await new Promise((resolve) => (notify = resolve));
    }
  })();
}
