import type { ApiFor } from "#clusters/api.ts";
import { Journal } from "#journal/journal.ts";
import { underLease } from "#journal/lease.ts";
import type { AdminRequest } from "#runtime/queue.ts";
import { fenceFor } from "#runtime/writes/claims.ts";
import { countingFor } from "#runtime/counters.ts";
import { EventRecorder, EventRateLimiter } from "#runtime/writes/events.ts";
import { Executor } from "#runtime/writes/executor.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import { connect, controllerOrDefault, type Scope } from "#runtime/scopes.ts";
import { factsOf } from "#runtime/reconcile/view.ts";
import { ScopeWebhooks } from "#runtime/webhooks/scope-webhooks.ts";
import { releaseFinalizers } from "./finalizers.ts";
import type { Departure } from "./results.ts";

type Leave = Extract<AdminRequest, { kind: "leave" }>;

/** Removes everything of a paused scope that could still act in its cluster, or block writes there. It can be repeated. */
export async function leave(ports: ReconcilePorts, scope: Scope, request: Leave, signal: AbortSignal) {
  const { finalizers, dryRun } = request;
  const cleanUp = async (): Promise<Departure> => {
    const apiFor = await connect(ports, scope);
    const own = await ScopeWebhooks.of(ports, scope);
    // First, since a dead webhook would refuse the writes below, and a live one may add finalizers.
    const webhooks = (await own?.registration.withdraw(own.isOwnOrDead, { dryRun })) ?? [];
    const claims = await settleClaims(ports, scope, { apiFor, dryRun, signal });
    const { requirements } = controllerOrDefault(scope);
    const release = { apiFor, cluster: scope.cluster, requirements, finalizers, dryRun, signal };
    return { claims, webhooks, finalizers: await releaseFinalizers({ ...release, now: ports.clock.now() }) };
  };
  // The leases wait out a pass or a registration that began before the pause.
  const underWebhooksLease = () => underLease(ports, `${scope.id}/webhooks`, signal, cleanUp);
  const departure = await (dryRun ? cleanUp() : underLease(ports, scope.id, signal, underWebhooksLease));
  signal.throwIfAborted();
  return departure;
}

/** Fences each open claim, so that none can land after another controller has taken over. */
async function settleClaims(
  ports: ReconcilePorts,
  scope: Scope,
  { apiFor, dryRun, signal }: { apiFor: ApiFor; dryRun: boolean; signal: AbortSignal },
): Promise<number> {
  const journal = new Journal(ports, scope.id, countingFor(scope.engine));
  await journal.catchUp();
  const claims = [...journal.snapshot.claims.values()];
  if (dryRun || claims.length === 0) return claims.length;

  const watches = controllerOrDefault(scope).watches(factsOf(journal.snapshot, scope));
  const recorder = new EventRecorder(apiFor, ports.clock, signal, new EventRateLimiter());
  const executor = new Executor(apiFor, ports.clock, signal, recorder);
  const fences = claims.flatMap((claim) => fenceFor(claim, watches) ?? []);
  const sent = await Promise.all(fences.map((fence) => executor.write(fence, watches)));
  await journal.append(sent.flatMap(({ changes, outcome }) => [...changes, outcome]));
  const [open] = journal.snapshot.claims.values();
  if (!open) return claims.length;
  const cause = sent.find(({ outcome }) => outcome.subject === open.subject)?.outcome.failure ?? "it cannot be read";
  throw new Error(`The claim on ${open.subject} cannot be settled (${cause}).`);
}
