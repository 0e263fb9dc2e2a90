import type { ScopeDeparture } from "#api/routes/clusters.ts";
import type { ApiFor } from "#clusters/api.ts";
import type { Engine } from "#contract/engine.ts";
import { engines } from "#engines/index.ts";
import { messageOf } from "#util/errors.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { releaseFinalizers } from "#admin/leave.ts";
import { isReleased } from "#admin/requests.ts";
import { Registration } from "#runtime/webhooks/registration.ts";
import { defaultController } from "#runtime/scopes.ts";
import { scopeId } from "#journal/names.ts";
import { Admin } from "./admin.ts";

const TIMEOUT_MS = 5 * 60_000;

export interface ClearFlags {
  finalizers: "keep" | "strip";
  dryRun?: boolean;
  hubKubeconfig?: string;
}

export interface Round {
  scopes: ScopeDeparture[];
  isRemoved: boolean;
}

/** Clears a cluster with no deployment to ask. Its engines are then unknown, so it looks for what any might have left. */
export async function clearOffline(cluster: string, admin: Admin, flags: ClearFlags): Promise<Round> {
  const { finalizers, dryRun = false, hubKubeconfig } = flags;
  const hub = hubKubeconfig === undefined ? undefined : await Admin.open(hubKubeconfig);
  const apiFor: ApiFor = ({ on }) => (on === "hub" && hub ? hub.api : admin.api);

  async function clear(engine: Engine): Promise<ScopeDeparture> {
    const { name } = engine;
    const { requirements, webhooks: hasWebhooks } = defaultController(engine);
    const left: ScopeDeparture = { scope: scopeId(name, cluster) };
    try {
      if (hasWebhooks) left.webhooks = await new Registration(admin.api, clock, name).withdraw(() => true, { dryRun });
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const release = { apiFor, cluster, requirements, finalizers, dryRun, now: clock.now(), signal };
      left.finalizers = await releaseFinalizers(release);
    } catch (error) {
      left.problem = messageOf(error);
    }
    return left;
  }

  const scopes = await Promise.all(engines.filter(({ runsOn }) => hub ?? runsOn !== "member").map(clear));
  return { scopes, isRemoved: !dryRun && scopes.every((left) => !left.problem && isReleased(left, finalizers)) };
}
