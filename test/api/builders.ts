import { describeObject } from "#kube/object.ts";
import { CONFIG_MAPS, seats } from "#test/support/seats.ts";

export const SCOPE = "seats/hub";

/** The seats engine with rows: a guest is settled once seated. */
export function shownSeats() {
  const engine = seats(undefined);
  const rowOf = ({ metadata: { namespace, name }, data }) => ({
    kind: "ConfigMap",
    namespace,
    name,
    ...(data?.seat ? { state: "Seated", health: "settled" } : { state: "Standing", health: "waiting" }),
    message: data?.filler ?? "",
    hasFailed: data?.filler === "Fell" || undefined,
  });
  const reporting = {
    kinds: [{ kind: "ConfigMap", plural: "configmaps", short: ["cm"], namespaced: true }],
    rows: (statusView) => statusView.all(engine.guests).map(rowOf),
    explain: () => undefined,
  };
  return { ...engine, reporting };
}

let version = 0;

export function guest(key, data = {}) {
  const [namespace, name] = key.split("/");
  return { ...CONFIG_MAPS, metadata: { namespace, name, uid: key, resourceVersion: String(++version) }, data };
}

export function outcome(key, reason, fields = {}) {
  const subject = describeObject(CONFIG_MAPS, guest(key).metadata);
  return { type: "outcome", subject, hash: "", reason, status: 200, ...fields };
}

export const note = (key, reason, message) => ({ type: "note", subject: `ConfigMap/${key}`, reason, message });
