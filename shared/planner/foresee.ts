import { HttpError } from "#http/errors.ts";
import { type Caller, requireNamespace } from "#api/caller.ts";
import type { Context } from "#api/route.ts";
import { Applier } from "./apply.ts";
import { compare } from "./compare.ts";
import { Fleet } from "./fleet.ts";
import { readManifests } from "./manifests.ts";
import { type Placed, place } from "./placing.ts";
import { replyOf } from "./reply.ts";
import type { Applied, PlanInput, PlanReply } from "./schema.ts";
import { World } from "./world.ts";

const MAX_MS = 20_000;
/** For comparing the runs, and for the answer. */
const RESERVE_MS = 4000;
/** The run with the manifests has more to do, and reads what the other then finds at hand. */
const FIRST_RUN_SHARE = 0.7;

const CUT_SHORT =
  "The engines had not settled when the plan ran out of time, so it shows only how things begin. Plan less at once.";
const OTHERS =
  "Other webhooks, admission policies and controllers are not asked, nor is every rule of the API server checked.";
const APPROXIMATE =
  "Where an effect is marked approximate, no dry run could be made, so only the manifest's own fields were compared.";

/** Runs the fleet twice in memory, with the manifests and without, and tells the difference. */
export async function foresee(input: PlanInput, context: Context): Promise<PlanReply> {
  const { caller, reader, ports } = context;
  const began = ports.clock.now();
  const budget = Math.max(0, Math.min(MAX_MS, context.timeLeft() - RESERVE_MS));
  const isPast = (share: number) => () => ports.clock.now() - began >= budget * share;
  const signal = AbortSignal.timeout(budget + RESERVE_MS / 4);

  const manifests = readManifests(input.files);
  await reader.scopes(input);
  const cluster = input.cluster ?? (await onlyHub(context));

  const fleet = new Fleet(context, await reader.scopes(), signal);
  const [changed, untouched] = [new World(fleet), new World(fleet)];

  const placed = await Promise.all(manifests.map((manifest) => place(changed, manifest, cluster, input.namespace)));
  for (const one of placed) requireOwn(caller, one);
  const applier = new Applier(changed);
  const applied = await applier.applyAll(placed);

  const hasSettled = await changed.settle(isPast(FIRST_RUN_SHARE));
  for (const { start } of changed.simulations.values()) untouched.join(start);
  const haveSettled = (await untouched.settle(isPast(1))) && hasSettled;

  const { doubts, ...difference } = await compare(changed, untouched, reader);
  const faults = await fleet.faults();
  const blindSpots = [fleet, changed, untouched].flatMap((part) => [...part.blindSpots]);
  const unforeseen = [
    ...(haveSettled ? [] : [CUT_SHORT]),
    ...blindSpots,
    ...faults.map(({ message }) => message),
    ...unreadKinds(applied),
    ...applier.remarks,
    ...doubts,
    ...(difference.effects.some(({ approximate }) => approximate) ? [APPROXIMATE] : []),
    ...(changed.edited.size > 0 ? [OTHERS] : []),
  ];
  const complete = haveSettled && blindSpots.length === 0;
  const whole = { ...difference, cluster, manifests: applied, unforeseen, complete };
  return replyOf(whole, context.confinement);
}

async function onlyHub({ ports }: Context): Promise<string> {
  const hubs = (await ports.registry.clusters()).flatMap(({ name, hub }) => (hub === undefined ? name : []));
  if (hubs[0] !== undefined && hubs.length === 1) return hubs[0];
  if (hubs.length === 0) throw new HttpError(404, "No cluster is registered. To add one, run: tender cluster add");
  throw new HttpError(400, `Say which cluster the manifests are for, with --cluster: ${hubs.join(", ")}.`);
}

function requireOwn(caller: Caller, { manifest: { kind, name }, namespace }: Placed): void {
  requireNamespace(caller, namespace);
  if (namespace !== undefined || !caller.namespaces) return;
  const own = caller.namespaces.join(", ");
  throw new HttpError(
    403,
    `Token ${caller.name} may plan only objects in ${own}, and ${kind}/${name} is in no namespace.`,
  );
}

function unreadKinds(applied: readonly Applied[]): string[] {
  const kinds = new Set(applied.filter(({ outcome }) => outcome === "unread").map(({ kind }) => kind));
  return kinds.size === 0
    ? []
    : [`No engine read the manifests of kind ${[...kinds].join(", ")}, so what they cause is unknown.`];
}
