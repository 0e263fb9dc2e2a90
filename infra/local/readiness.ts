import { Journal } from "#journal/journal.ts";
import type { Bridge } from "#infra/bridge/bridge.ts";
import type { Ports } from "#runtime/ports.ts";
import { notServedNote } from "#runtime/refresh.ts";
import type { Scope } from "#runtime/scopes.ts";
import { factsOf } from "#runtime/view.ts";
import { watchId } from "#runtime/watches.ts";

const POLL_MS = 100;

export interface ScopeReadiness {
  scope: string;
  /** Why it cannot start, if it cannot. */
  waiting?: string;
  /** Why its webhooks are not registered, if they should be. */
  withoutWebhooks?: string;
}

/** Resolves once everything that the scope wants is listed, and watched where the cluster serves it. */
export async function whenReady(
  ports: Ports,
  scope: Scope,
  bridge: Bridge,
  signal: AbortSignal,
): Promise<ScopeReadiness> {
  const journal = new Journal(ports, scope.id);
  while (true) {
    signal.throwIfAborted();
    // Taken before the journal is read, so that the read holds the gap that each of these started with.
    const running = bridge.acknowledgedWatches;
    const isCurrent = await journal.catchUp().then(
      () => true,
      () => false,
    );
    const { snapshot } = journal;
    const facts = factsOf(snapshot);
    const watches = scope.engine.watches(facts);
    const isSettled = watches.map(watchId).every((id) => {
      const state = snapshot.watches.get(id);
      return state?.list?.closed && !state.gap && (!state.list.served || running.has(id));
    });
    if (isCurrent && isSettled) return { scope: scope.id, waiting: notServedNote(scope, facts, watches)?.message };
    await ports.clock.sleep(POLL_MS, signal);
  }
}
