import { newBridgeKey } from "#clusters/bridge-protocol.ts";

/** A log that keeps all but its debugging lines in `logs`. */
export function recordingLog() {
  const logs = [];
  const record = (message, fields) => logs.push({ message, ...fields });
  return { logs, log: { debug() {}, info: record, warn: record, error: record } };
}

export function clusterRecord(name, engines, { mode = "active", hub } = {}) {
  const records = engines.map((engine) => [engine.name, { mode, since: 1, settings: {} }]);
  return { format: 1, name, hub, bridgeKeys: [newBridgeKey()], engines: Object.fromEntries(records) };
}

/** Hands one wake to a `reconcile` handler. A failure quotes its line of the log. */
export async function deliverWake(handler, wake, context, logs) {
  const Records = [{ messageId: "1", body: JSON.stringify(wake) }];
  const logged = logs.length;
  await handler({ Records }, context);
  const failure = logs.slice(logged).find(({ message }) => message.startsWith("A wake failed"));
  if (failure) throw new Error(`The wake failed: ${JSON.stringify(failure)}`);
}
