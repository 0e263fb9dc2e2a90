import type { Answer, Bundle, ClusterIo, Io, Task, Write } from "#contract/engine.ts";
import { namespaceOfRef } from "#contract/reporting.ts";
import { describeRef, type ObjectName, type Resource } from "#kube/object.ts";
import { storedResult } from "#runtime/tasks/progress.ts";
import { confinedReads } from "#runtime/tasks/foreign-reads.ts";
import { clusterOf, clustersOf } from "#runtime/scopes.ts";
import { readObjectRef, readTaskKey } from "#journal/names.ts";
import { DEFINITIONS, describeAddress, isSecret } from "./address.ts";
import type { ScopeSimulation } from "./scope-simulation.ts";
import { afterWrite, refusal } from "./api-server.ts";

/** Statuses with which a server judges the object, and not the caller or the moment. */
const VERDICTS = new Set([400, 409, 413, 422]);

/** What a task can reach in a plan. Its writes go to the run's own world, and it gets no secret. */
export function ioFor(simulation: ScopeSimulation, { key }: Task): { io: Io; hasAskedForSecret: () => boolean } {
  const { scope, snapshot, world } = simulation;
  const unguarded = clusterIo(simulation, (resource) => clusterOf(scope, resource));
  const subject = readObjectRef(readTaskKey(key));
  const isSteered = clustersOf(scope).some((cluster) => world.edited.has(`${cluster} ${describeRef(subject)}`));
  const own = isSteered ? limitedToCaller(unguarded, simulation) : unguarded;
  let hasAsked = false;
  const opened: Bundle[] = [];
  const io: Io = {
    ...own,
    now: () => simulation.now,
    isTimeShort: () => world.isTimeShort(),
    saveProgress: async (progress) =>
      void snapshot.tasks.set(key, { ...snapshot.tasks.get(key), ...storedResult({ progress }) }),
    async secret() {
      hasAsked = true;
      simulation.hinder(`${scope.id} needs the secret store for some of its objects, and a plan never reads that.`);
      return refusal(403, "a plan reads no secret");
    },
    async bundle(name) {
      const digest = snapshot.bundles?.get(name)?.digest;
      if (digest === undefined) return undefined;
      opened.push(await world.fleet.bundles.read(name, digest));
      return opened.at(-1);
    },
    async reach(cluster) {
      if (cluster === scope.cluster) return { ok: true, value: own };
      const isRegistered = world.fleet.scopes.some(
        (other) => other.engine === scope.engine && other.cluster === cluster,
      );
      if (!isRegistered)
        return refusal(403, `cluster ${cluster} is not registered for the ${scope.engine.name} engine`);
      const confine = confinedReads(scope, new Set(opened), cluster);
      if (!confine) return refusal(403, `no bundle has ${scope.id} read cluster ${cluster}`);
      return { ok: true, value: confine(clusterIo(simulation, () => cluster)) };
    },
  };
  return { io, hasAskedForSecret: () => hasAsked };
}

/** Whoever wrote the task's object could test a guess at anything that it reads, by whether it finds a difference. */
function limitedToCaller(io: ClusterIo, simulation: ScopeSimulation): ClusterIo {
  const { role, maySee } = simulation.world.fleet.caller;
  if (role === "operator") return io;
  function refusalFor(resource: Resource, { namespace, name }: Partial<ObjectName>, readsData = true) {
    const home = name === undefined ? namespace : namespaceOfRef({ kind: resource.kind, namespace, name });
    const isForeign = home !== undefined && !maySee(home);
    if (!isForeign && !(readsData && isSecret(resource))) return undefined;
    const what = isForeign ? "an object in another namespace" : "a Secret";
    simulation.hinder(`${simulation.scope.id} would compare ${what}, which this token may not.`);
    return refusal(403, `this token may not compare ${what}`);
  }
  return {
    ...io,
    get: async (resource, name) => refusalFor(resource, name) ?? io.get(resource, name),
    list: async (resource, where = {}) =>
      refusalFor(resource, where, where.withSecretData === true) ?? io.list(resource, where),
    dryRun: async (write) => refusalFor(write.resource, write.target) ?? io.dryRun(write),
    write: async (write) => refusalFor(write.resource, write.target) ?? io.write(write),
  };
}

function clusterIo(simulation: ScopeSimulation, clusterFor: (resource: Pick<Resource, "on">) => string): ClusterIo {
  const overlayFor = (resource: Pick<Resource, "on">) => simulation.world.cluster(clusterFor(resource));
  const noticed = <T>(resource: Resource, answer: Answer<T>) =>
    simulation.noticed(answer, { cluster: clusterFor(resource), resource });
  return {
    discover: async (kind) => noticed(DEFINITIONS, await (await overlayFor({})).discover(kind)),
    discoverAll: async () => noticed(DEFINITIONS, await (await overlayFor({})).live.discoverAll()),
    list: async (resource, where) => noticed(resource, await (await overlayFor(resource)).list(resource, where)),
    async get(resource, name) {
      const found = noticed(resource, await (await overlayFor(resource)).find(resource, name));
      return found.ok && !found.value ? refusal(404, "404 Not Found") : found;
    },
    dryRun: (write) => dryRun(simulation, write),
    async write(write) {
      const answer = await simulation.write(write);
      if (!answer.ok) return answer;
      // A write that takes away a last finalizer is still answered with an object.
      return { ok: true, value: answer.value.object ?? { metadata: write.target } };
    },
  };
}

/** The real server can try a write only on an object that the run has not changed, and only if the credentials allow. */
async function dryRun(simulation: ScopeSimulation, write: Write): Promise<Answer> {
  const address = simulation.addressOf(write);
  const overlay = await simulation.world.cluster(address.cluster);
  if (!overlay.hasChanged(write.resource, write.target)) {
    const answer = await overlay.live.dryRun(write);
    if (answer.ok || VERDICTS.has(answer.status)) return answer;
  }
  simulation.approximate.add(describeAddress(address));
  const found = await overlay.find(write.resource, write.target);
  return found.ok ? afterWrite(write, found.value, simulation.now) : found;
}
