import { engines } from "#engines/index.ts";
import type { Table } from "#journal/store.ts";
import { SetupError } from "#util/errors.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { scopesOf } from "#runtime/scopes.ts";
import type { Connections } from "./connections.ts";
import { type Flagged, recordFromFlags } from "./flag-records.ts";
import type { LocalRegistry } from "./registry.ts";

type Flags = Pick<Flagged, "mode" | "settings"> & { engines?: string[] };

/**
 * The first cluster is the hub, and the others are its members. Returns the scopes that wait for a hand-over, and
 * with those of the last run that this one leaves out.
 */
export async function registerClusters(registry: LocalRegistry, { given }: Connections, options: Flags) {
  const { mode, settings } = options;
  const chosen = engines.filter(({ name }) => options.engines?.includes(name) ?? true);
  const added = (await registry.serveAdded()).filter(({ name }) => !given.has(name));
  const plans = [...given].map(async ([name, cluster], index) => {
    const old = await registry.recorded(name);
    const identity = await cluster.identify({ uid: old?.uid, server: old?.served?.server });
    const twin =
      identity.uid &&
      added.find((other) => other.uid === identity.uid && chosen.some((engine) => other.engines[engine.name]));
    if (twin) {
      const remedy = `Give it as --cluster ${twin.name}=KUBECONFIG.`;
      throw new SetupError(`Cluster ${name} was added as ${twin.name}, and would be run twice. ${remedy}`);
    }
    const hub = index === 0 ? undefined : [...given.keys()][0];
    const { record, held } = recordFromFlags(
      { name, hub, identity, engines: chosen, mode, settings },
      old,
      clock.now(),
    );
    const ids = new Set(scopesOf(record, engines).map(({ id }) => id));
    return { record, held, dropped: (old ? scopesOf(old, engines) : []).filter(({ id }) => !ids.has(id)) };
  });
  // Nothing is saved unless every cluster is accepted.
  const accepted = await Promise.all(plans);
  for (const { record } of accepted) await registry.saveCluster(record);
  return { held: accepted.flatMap(({ held }) => held), dropped: accepted.flatMap(({ dropped }) => dropped) };
}

/** Records who a cluster is that was away at the start, or rejects if it is the wrong one. */
export function followLateAnswers(registry: LocalRegistry, { given }: Connections, table: Table): Promise<never> {
  const failed = new Promise<never>((_, reject) => {
    for (const [name, cluster] of given) {
      cluster.onLateAnswer = (answer) => {
        if (answer instanceof SetupError) return reject(answer);
        const { uid, server } = answer;
        registry
          .update({ table, clock }, name, (old) => ({ ...old, uid, served: old.served && { ...old.served, server } }))
          .catch(reject);
      };
    }
  });
  // Not every caller waits for it.
  failed.catch(() => {});
  return failed;
}
