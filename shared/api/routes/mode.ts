import * as z from "zod";
import { Name } from "#http/paging.ts";
import { ModeName } from "#journal/records.ts";
import { controllerOrDefault, type Scope } from "#runtime/scopes.ts";
import { adminRequest, saveModes, storedCluster, withMode, withRegistryLock } from "../clusters/changes.ts";
import { liveFindings, whyNotServed } from "../clusters/findings.ts";
import { type Context, route } from "../route.ts";
import { ScopeFinding } from "./check.ts";

const Changed = z.object({
  scope: z.string(),
  was: ModeName,
  mode: ModeName,
  /** Why its webhooks could not be registered or removed. The mode holds all the same. */
  webhookProblem: z.string().optional(),
});

export const mode = route({
  method: "POST",
  path: "/v1/mode",
  summary: "Set the mode of a cluster's scopes, and register or remove their webhooks",
  role: "operator",
  input: z.object({
    cluster: Name,
    engine: Name.optional(),
    mode: ModeName,
    /** Skips the checks that `active` must pass. */
    force: z.boolean().default(false),
    /** Makes only those checks. */
    dryRun: z.boolean().default(false),
  }),
  /** With any refusal, nothing is changed. */
  reply: z.object({ scopes: z.array(Changed), refusals: z.array(ScopeFinding) }),

  async handle(input, context) {
    const asked = await context.reader.scopes(input);
    const mustCheck = input.mode === "active" && !input.force;
    const refusals = mustCheck ? (await Promise.all(asked.map((scope) => refusalsOf(context, scope)))).flat() : [];
    if (refusals.length > 0 || input.dryRun || asked.length === 0) return { scopes: [], refusals };

    const engines = asked.map(({ engine }) => engine.name);
    const { old, scopes } = await withRegistryLock(context, input.cluster, async () => {
      const old = await storedCluster(context, input.cluster);
      return { old, scopes: await saveModes(context, withMode(context, old, engines, input.mode), engines) };
    });
    const changed = scopes.map(async (scope) => {
      const { name } = scope.engine;
      const { webhooks } = controllerOrDefault(scope);
      const report =
        webhooks && input.mode !== "paused" ? await adminRequest(context, scope, { kind: "webhooks" }) : {};
      const was = old.engines[name]?.mode ?? input.mode;
      return { scope: scope.id, was, mode: input.mode, webhookProblem: report.problem };
    });
    return { scopes: await Promise.all(changed), refusals };
  },
});

async function refusalsOf(context: Context, scope: Scope): Promise<ScopeFinding[]> {
  const blockers = (await liveFindings(context, scope)).filter(({ barsActive }) => barsActive);
  const isIdle = blockers.length > 0 && whyNotServed(await context.reader.read(scope)) !== undefined;
  return blockers
    .filter(({ check }) => !isIdle || check !== "permissions")
    .map((blocker) => ({ scope: scope.id, ...blocker }));
}
