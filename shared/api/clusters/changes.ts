import { sendAndWait } from "#admin/requests.ts";
import type { ClusterRecord } from "#clusters/registry.ts";
import { HttpError } from "#http/errors.ts";
import { appendAtEnd } from "#journal/entries.ts";
import { underLease } from "#journal/lease.ts";
import type { JournalRecord, ModeName } from "#journal/records.ts";
import { type Scope, scopesOf } from "#runtime/scopes.ts";
import type { ApiPorts, Context } from "../route.ts";

const LOCK_TIMEOUT_MS = 8000;
const ADMIN_TIMEOUT_MS = 20_000;
const ANSWER_MS = 2000;

/** Refuses a name that is not registered. The record is never from a cache. */
export async function storedCluster({ ports, reader }: Context, name: string): Promise<ClusterRecord> {
  const record = await ports.registry.cluster(name);
  await reader.scopes({ cluster: name });
  if (!record) throw new HttpError(404, `There is no cluster named ${name}.`);
  return record;
}

/** The registry has no conditional write, so changes to one record are made under a lease. */
export async function withRegistryLock<T extends object>({ ports }: Context, name: string, change: () => Promise<T>) {
  const changed = await underLease(ports, `registry/${name}`, AbortSignal.timeout(LOCK_TIMEOUT_MS), change);
  if (!changed) throw new HttpError(409, `Someone else is changing ${name}. Try again.`);
  return changed;
}

/**
 * The record with this mode for these engines. Each `since` is later than the last, even if a clock has been set back.
 */
export function withMode({ ports, caller }: Context, record: ClusterRecord, engines: string[], mode: ModeName) {
  const entries = Object.entries(record.engines).map(([name, old]) => {
    const since = Math.max(ports.clock.now(), old.since + 1);
    return [name, engines.includes(name) ? { ...old, mode, since, by: caller.name } : old] as const;
  });
  return { ...record, engines: Object.fromEntries(entries) };
}

/** Saves the record, and journals the modes of these engines, so that they hold from the next pass on. */
export async function saveModes({ ports }: Context, record: ClusterRecord, engines: string[]): Promise<Scope[]> {
  await ports.registry.saveCluster(record);
  const scopes = scopesOf(record, ports.engines).filter(({ engine }) => engines.includes(engine.name));
  const journalled = scopes.map((scope) => appendAndWake(ports, scope.id, { type: "mode", ...scope.registeredMode }));
  // A journal that refuses the record must not keep the others from theirs.
  await Promise.allSettled(journalled);
  await Promise.all(journalled);
  return scopes;
}

export async function appendAndWake(ports: ApiPorts, scope: string, record: JournalRecord): Promise<void> {
  await appendAtEnd(ports, scope, [record]);
  await ports.queue.send({ scope });
}

export function adminRequest({ ports, timeLeft }: Context, scope: Scope, request: Parameters<typeof sendAndWait>[2]) {
  return sendAndWait(ports, scope, request, Math.min(ADMIN_TIMEOUT_MS, timeLeft() - ANSWER_MS));
}
