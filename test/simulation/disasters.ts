import { clusterOf } from "#runtime/scopes.ts";
import { FORGED } from "./checks/table.ts";
import { STRANGER } from "./fleet.ts";

/** The faults that strike a whole part of the system. Each takes the parts of a run. */
export const DISASTERS = {
  "bridge restarts"({ sim, fleet, bridges }) {
    bridges.restart(anyOf(sim, fleet.clusters).name, sim.random.span(100, 70_000));
  },

  "mode changes"({ sim, fleet, operator }) {
    const scope = sim.random.pick(fleet.scopes);
    void operator.setMode(scope, sim.random.pick(["paused", "observe"]));
    sim.after(sim.random.span(200, 40_000), () => sim.faults.size > 0 && void operator.setMode(scope, "active"));
  },

  /** As while a host restarts. */
  "webhook is away"({ sim, fleet }) {
    for (const { webhooks } of fleet.clusters.values()) webhooks.awayUntil = sim.now + sim.random.span(500, 40_000);
  },

  "cluster is unreachable"({ sim, fleet }) {
    cutOff(anyOf(sim, fleet.clusters), sim.now + sim.random.span(500, 40_000));
  },

  "object is unreadable"({ sim, fleet }) {
    const world = anyOf(sim, fleet.worlds);
    world.spoil();
    if (sim.random.chance(0.7)) sim.after(sim.random.span(500, 30_000), () => sim.faults.size > 0 && world.mend());
  },

  "table is emptied"({ sim, fleet, witness }) {
    fleet.table.empty();
    witness.table.emptied();
    if (sim.busy > 0) witness.excuse ??= "the table was emptied under a running function";
    // A function that runs on can bury what is written beside it, so users wait for those to end.
    const tell = () => {
      if (sim.busy > 0) sim.after(500, tell);
      else for (const world of fleet.worlds.values()) world.tableEmptied?.();
    };
    tell();
  },

  "etcd is restored"({ sim, witness, backups }) {
    const { cluster, restore } = sim.random.pick(backups);
    const isBumped = sim.random.chance(0.3);
    restore(isBumped ? cluster.etcd.revision + 1000 : 0);
    sim.trace?.(cluster.name, `is restored, at version ${cluster.etcd.revision}`);
    cluster.disconnect();
    cluster.tendSoon();
    witness.excuse = "etcd was restored, and the journal does not yet agree with it";
  },

  /** The second compaction deletes what came before the first. */
  "journal is truncated"({ sim, fleet, compactor }) {
    const { id } = sim.random.pick(fleet.scopes);
    compactor.start(id);
    sim.after(sim.random.span(100, 5000), () => compactor.start(id));
  },

  /** It names a watch on another cluster, either as itself or as that cluster. */
  "key speaks for another"({ sim, fleet, witness, deployment }) {
    const published = fleet.scopes.flatMap((scope) =>
      (witness.table.summaries.get(scope.id)?.watches ?? []).map((watch) => ({
        id: watch.id,
        on: clusterOf(scope, watch),
      })),
    );
    const signer = sim.random.pick([STRANGER, ...fleet.clusters.keys()]);
    const isOwn = ({ id }) => published.some((watch) => watch.id === id && watch.on === signer);
    const victim = sim.random.pick(published.filter((watch) => !isOwn(watch)));
    if (!victim) return;
    const object = { metadata: { name: FORGED, uid: FORGED, resourceVersion: "999999" } };
    const batch = { events: [{ watch: victim.id, type: "ADDED", object }] };
    void deployment.ingest(fleet.sign(sim.random.pick([signer, victim.on]), batch, signer));
  },
};

export function cutOff(cluster, until) {
  cluster.unreachableUntil = until;
  cluster.disconnect();
}

export function anyOf(sim, map) {
  return sim.random.pick([...map.values()]);
}
