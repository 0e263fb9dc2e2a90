import type { Update } from "#engine";
import { goJson } from "#kube/go-json.ts";
import { type Fields, isRecord, parseJson } from "#kube/json.ts";
import { threeWayPatch } from "#kube/three-way.ts";
import { Refused } from "#toolkit/answers.ts";
import { HASH_ANNOTATION, LAST_APPLIED_ANNOTATION } from "../names.ts";
import { Live } from "../objects.ts";
import { ownersWith } from "../owners.ts";
import { type Desired, desire } from "./desired.ts";
import { conflictsOnlyWithUs, foldedManagers, holdsDroppedKeys, isManagedOnlyByUs } from "./managed-fields.ts";
import { ownDifferences } from "./own-fields.ts";
import type { Turn } from "./turn.ts";

/** For one object in one turn. */
const MAX_PATCHES = 3;

type Want = Desired["object"];

/** Answers with the object as it then is. */
export async function apply(turn: Turn, live: Live | undefined): Promise<Live> {
  const { client, content, resource, target, ours, strategy } = turn;
  const { object: want, isServerSide } = desire(content, ours, strategy);
  if (live) return isServerSide ? applyOnServer(turn, want, live) : applyOnClient(turn, want, live);
  return client.write(Live, {
    verb: "create",
    resource,
    target,
    body: want,
    reason: `Create it for Work ${ours.name}`,
  });
}

/** An edit that lands between the read and an unguarded patch shows only in the answer, so that is compared too. */
async function applyOnClient(turn: Turn, want: Want, found: Live): Promise<Live> {
  const rounds = turn.strategy.whenToApply === "Always" ? MAX_PATCHES : 1;
  let [live, sent] = [found, ""];
  for (let round = 0; round < rounds; round++) {
    const change = changeFor(turn, want, live);
    if (!change || goJson(change) === sent) break;
    [live, sent] = [await patch(turn, want, live, change), goJson(change)];
  }
  return live;
}

function changeFor(turn: Turn, want: Want, live: Live) {
  // A custom resource's lists are replaced whole, which would drop its co-owners.
  const shared = { ...want, metadata: { ...want.metadata, ownerReferences: ownersWith(live, turn.ours) } };
  return threeWayPatch(turn.resource, { last: lastApplied(live), want: shared, live });
}

/** One that was emptied or garbled says nothing of what to remove, and the patch then replaces it. */
function lastApplied({ metadata }: Live): Fields {
  try {
    const last = parseJson(metadata.annotations?.[LAST_APPLIED_ANNOTATION] ?? "");
    return isRecord(last) ? last : {};
  } catch {
    return {};
  }
}

async function applyOnServer(turn: Turn, want: Want, found: Live): Promise<Live> {
  const { type, serverSideApplyConfig } = turn.strategy;
  const hasChanged = hasOtherHash(want, found) || (turn.isRevised && holdsDroppedKeys(found, want));
  const live = hasChanged ? await foldManagers(turn, found) : found;
  const send = (force: boolean) => patch(turn, want, live, { verb: "apply", body: want, force });
  try {
    return await send((type === "ServerSideApply" && serverSideApplyConfig.force) || isManagedOnlyByUs(live));
  } catch (error) {
    if (error instanceof Refused && conflictsOnlyWithUs(error.refusal)) return send(true);
    throw error;
  }
}

/** Otherwise a field that was set at creation would stay after it has left the manifest. */
async function foldManagers({ client, resource }: Turn, live: Live): Promise<Live> {
  const managedFields = foldedManagers(live);
  if (!managedFields) return live;
  const reason = "Hand the fields set at creation to server-side apply";
  return client.write(Live, {
    verb: "merge",
    resource,
    target: live.metadata,
    body: { metadata: { managedFields } },
    reason,
  });
}

/** Only the server knows its defaults and canonical forms, so a dry run tells whether an old manifest needs a write. */
async function patch(turn: Turn, want: Want, live: Live, change: Pick<Update, "verb" | "body" | "force">) {
  const { client, resource, strategy, ours } = turn;
  const isNew = hasOtherHash(want, live);
  const reason = isNew ? `Apply the manifest of Work ${ours.name}` : `Restore it to the manifest of Work ${ours.name}`;
  const write = { ...change, resource, target: live.metadata, anyVersion: strategy.whenToApply === "Always", reason };
  if (isNew) return client.write(Live, write);
  const tried = await client.dryRun(Live, write);
  const isNeeded = tried ? goJson(tried) !== goJson(live) : ownDifferences(turn.content, live).length > 0;
  return isNeeded ? client.write(Live, write) : live;
}

function hasOtherHash(want: Want, live: Live): boolean {
  return want.metadata.annotations[HASH_ANNOTATION] !== live.metadata.annotations?.[HASH_ANNOTATION];
}
