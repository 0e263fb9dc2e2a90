import { newBridgeKey } from "#clusters/bridge-protocol.ts";
import type { ClusterRecord } from "#clusters/registry.ts";
import type { Engine } from "#contract/engine.ts";
import type { ModeName } from "#journal/records.ts";
import { defaultController, scopesOf } from "#runtime/scopes.ts";
import type { Identity } from "./given-cluster.ts";

/** What the flags of `tender serve` say of one cluster. */
export interface Flagged {
  name: string;
  hub: string | undefined;
  identity: Identity;
  engines: Engine[];
  mode: ModeName;
  /** By engine, as they were written. */
  settings?: Record<string, unknown>;
}

type EngineRecord = ClusterRecord["engines"][string];

/**
 * The record for this run. The cluster's keys stay, and so does a mode that an operator set, unless `--mode` has
 * changed. `held` lists the scopes that go active only once the controller that they replace is seen to have stopped.
 */
export function recordFromFlags(flagged: Flagged, old: ClusterRecord | undefined, now: number) {
  const { name, hub, identity, mode } = flagged;
  const engines = flagged.engines.map((engine): [string, EngineRecord] => {
    const last = old?.engines[engine.name];
    const settings = flagged.settings?.[engine.name] ?? {};
    if (last && survivesRestart(last, old.served?.mode, mode)) return [engine.name, { ...last, settings }];
    // Later than the last mode even if the clock has been set back, or that mode would go on holding.
    return [engine.name, { mode, since: Math.max(now, (last?.since ?? 0) + 1), settings }];
  });
  const { bridgeKeys = [newBridgeKey()], rotatedAt, image } = old ?? {};
  const served = { mode, server: identity.server };
  const kept = { bridgeKeys, rotatedAt, image };
  const record: ClusterRecord = {
    format: 1,
    name,
    hub,
    uid: identity.uid,
    served,
    ...kept,
    engines: Object.fromEntries(engines),
  };

  const held = scopesOf(record, flagged.engines).filter(
    ({ engine, registeredMode }) =>
      defaultController(engine).requirements?.upstream && registeredMode.mode === "active" && !registeredMode.by,
  );
  for (const { engine, registeredMode, settings } of held) {
    // One that has been active waits paused, so that its webhooks stay.
    const wasObserving = (old?.engines[engine.name]?.mode ?? "observe") === "observe";
    record.engines[engine.name] = { ...registeredMode, settings, mode: wasObserving ? "observe" : "paused" };
  }
  return { record, held };
}

/** Where the last `--mode` was not recorded, a pause is kept: lifting it by mistake is the greater harm. */
function survivesRestart({ mode, by }: EngineRecord, lastFlag: ModeName | undefined, flag: ModeName): boolean {
  return by !== undefined && (lastFlag ? lastFlag === flag : mode === "paused");
}
