import * as z from "zod";
import { goJson } from "#kube/go-json.ts";
import { compareText, type Fields } from "#kube/json.ts";
import type { Client } from "../client.ts";
import { VOLUME_CLAIMS, DEPLOYMENTS, PODS, REPLICA_SETS } from "../names.ts";
import type { Live } from "../objects.ts";
import { fieldsAt } from "../planning/compare.ts";
import type { Drain, Resize } from "./chores.ts";

const TEMPLATE_HASH = "pod-template-hash";

const ClaimTemplates = z.array(
  z.object({
    spec: z.object({ resources: z.object({ requests: z.object({ storage: z.unknown() }) }) }),
  }),
);

const Volumes = z.array(z.object({ persistentVolumeClaim: z.object({ claimName: z.string() }).optional() })).catch([]);

/** Notes the newest ReplicaSet with the Deployment's template, which is about to lose its owner. */
export async function drainChore(client: Client, deployment: Live): Promise<Drain | undefined> {
  const { name, uid } = deployment.metadata;
  const [newest] = (await ownedBy(client, deployment, REPLICA_SETS))
    .filter((replicaSet) => templateOf(replicaSet) === templateOf(deployment))
    .sort((a, b) => compareText(b.metadata.creationTimestamp ?? "", a.metadata.creationTimestamp ?? ""));
  return newest && { step: "drain", name, before: uid, replicaSet: newest.metadata.name };
}

/** With the new Deployment's labels and owner, the old ReplicaSet is drained by an ordinary rollout. */
export async function drain(client: Client, deployment: Live, chore: Drain): Promise<void> {
  const { namespace, name, uid } = deployment.metadata;
  const old = await client.get(REPLICA_SETS, { namespace, name: chore.replicaSet });
  if (!old) return;
  const dropped = Object.keys(old.metadata.labels ?? {}).filter((key) => key !== TEMPLATE_HASH);
  const labels = {
    ...Object.fromEntries(dropped.map((key) => [key, null])),
    ...fieldsAt(deployment, "spec", "selector", "matchLabels"),
  };
  const ownerReferences = [{ apiVersion: DEPLOYMENTS.apiVersion, kind: DEPLOYMENTS.kind, name, uid, controller: true }];
  await client.write({
    verb: "merge",
    resource: REPLICA_SETS,
    target: old.metadata,
    anyVersion: true,
    body: { metadata: { labels, ownerReferences } },
    reason: `Hand it to the new Deployment ${name}, to be drained`,
  });
}

/** Notes the claims that the StatefulSet's pods mount, if its first claim template asks for another size. */
export async function resizeChore(client: Client, statefulSet: Live, manifest: Fields): Promise<Resize | undefined> {
  const [old, wanted] = [storageOf(statefulSet), storageOf(manifest)];
  if (old === undefined || wanted === undefined || old === wanted) return undefined;
  const claims = (await ownedBy(client, statefulSet, PODS))
    .flatMap((pod) => Volumes.parse(fieldsAt(pod, "spec").volumes))
    .flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  const { name, uid } = statefulSet.metadata;
  return { step: "resize", name, before: uid, claims: [...new Set(claims)] };
}

export async function resize(client: Client, statefulSet: Live, { claims }: Resize): Promise<void> {
  const { namespace, name: owner } = statefulSet.metadata;
  const storage = storageOf(statefulSet);
  for (const name of claims) {
    const claim = await client.get(VOLUME_CLAIMS, { namespace, name });
    if (!claim || fieldsAt(claim, "spec", "resources", "requests").storage === storage) continue;
    const body = { spec: { resources: { requests: { storage } } } };
    const reason = `Give it the new size of StatefulSet ${owner}`;
    await client.write({
      verb: "merge",
      resource: VOLUME_CLAIMS,
      target: claim.metadata,
      anyVersion: true,
      body,
      reason,
    });
  }
}

async function ownedBy(client: Client, { metadata: { namespace, uid } }: Live, resource: typeof PODS): Promise<Live[]> {
  const objects = await client.list(resource, { namespace });
  return objects.filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
}

function templateOf(workload: Live): string {
  const template = fieldsAt(workload, "spec", "template");
  const labels = { ...fieldsAt(template, "metadata", "labels"), [TEMPLATE_HASH]: undefined };
  return goJson({ ...template, metadata: { ...fieldsAt(template, "metadata"), labels } });
}

function storageOf(statefulSet: Fields): unknown {
  const [first] = ClaimTemplates.safeParse(fieldsAt(statefulSet, "spec").volumeClaimTemplates).data ?? [];
  return first?.spec.resources.requests.storage;
}
