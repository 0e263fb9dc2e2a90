import { quota } from "#engines/quota/index.ts";
import { reconcile } from "#functions/reconcile.ts";
import { lambdaContext } from "#infra/local/lambda.ts";
import { systemClock } from "#runtime/clock.ts";
import { tablePort } from "#test/simulation/stand-ins/table.ts";
import { stopwatch } from "./measure.ts";

export const SCOPE = "quota/hub";

/** The real `reconcile` on a table in memory. `wake` answers with when each pass ended, counted from the wake. */
export function rig(memoryTable, api?) {
  const cluster = {
    format: 1,
    name: "hub",
    bridgeKeys: [],
    engines: { quota: { mode: "active", since: 1, settings: {} } },
  };
  let onPass = () => {};
  const ports = {
    table: tablePort(memoryTable),
    // Large appends are paced for DynamoDB's sake, which here would only slow the set-up.
    clock: { ...systemClock, sleep: (ms, signal) => systemClock.sleep(signal ? ms : 0, signal) },
    engines: [quota],
    queue: { send: async () => {} },
    registry: { clusters: async () => [cluster] },
    log: {
      debug: (message) => message === "Decided" && onPass(),
      info() {},
      warn: console.error,
      error: console.error,
    },
    connect: async () => api,
  };
  const handler = reconcile(ports);
  async function wake() {
    const passes = [];
    const read = stopwatch();
    onPass = () => passes.push(read());
    const deadline = Date.now() + 600_000;
    const Records = [{ messageId: "1", body: JSON.stringify({ scope: SCOPE }) }];
    await handler(
      { Records },
      lambdaContext("reconcile", () => deadline),
    );
    if (passes.length === 0) throw new Error("The scope did not decide.");
    return passes;
  }
  return { ports, cluster, wake };
}
