import * as z from "zod";
import type { Served } from "#contract/engine.ts";
import { type ExactMap, plain } from "#jinja/exact.ts";
import { mapAt } from "#kube/field-paths.ts";
import { parseQuantity, Quantity } from "#kube/quantity.ts";
import { Failure } from "#toolkit/answers.ts";
import { TaskClient } from "#toolkit/client.ts";
import { mergeWrite } from "#toolkit/writes.ts";
import { goJson } from "#util/go-json.ts";
import { compareText, type Fields } from "#util/json.ts";
import { formatTime } from "#util/time.ts";
import { discover } from "../client.ts";
import { CONFIG_MAPS, DEPLOYMENTS, PODS, REPLICA_SETS, SECRETS, STATEFUL_SETS, VOLUME_CLAIMS } from "../names.ts";
import { ANNOTATIONS, Live, RESTARTABLE } from "../objects.ts";
import type { Context } from "../reconcile/context.ts";
import type { Drain, FollowUp, Recycle, Resize } from "./follow-ups.ts";

/** Does what this reconcile's writes call for, and what an interrupted one left. A dry run only names the restarts. */
export async function finishFollowUps(context: Context, namespace: string): Promise<void> {
  const { followUps, report } = context;
  const recycler = new Recycler(context, namespace);
  for (const followUp of followUps.planned) {
    try {
      noteRestarts(context, followUp, await recycler.recycle(followUp));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      report.warn(`cannot tell what ${followUp.kind} ${followUp.name} would restart: ${error.message}`);
    }
  }
  if (context.isObserving) return;

  // A write that has not happened by the end of a clean reconcile is no longer wanted.
  const { isClean } = report;
  const closed: FollowUp[] = [];
  for (const followUp of followUps.open) {
    const isDone = await report.attempt(() => finish(context, recycler, namespace, followUp));
    if (isDone || (isDone === false && isClean)) closed.push(followUp);
  }
  await followUps.close(closed);
}

/** False where the write that it follows has not happened. */
async function finish(context: Context, recycler: Recycler, namespace: string, followUp: FollowUp): Promise<boolean> {
  const { client } = context;
  const target = { namespace, name: followUp.name };
  if (followUp.step === "recycle") {
    const live = await client.get(Live, followUp.kind === "Secret" ? SECRETS : CONFIG_MAPS, target);
    if (!live || live.metadata.resourceVersion === followUp.before) return false;
    noteRestarts(context, followUp, await recycler.recycle(followUp));
    return true;
  }
  const live = await client.get(Live, followUp.step === "drain" ? DEPLOYMENTS : STATEFUL_SETS, target);
  if (!live || live.metadata.uid === followUp.before) return false;
  await (followUp.step === "drain" ? drain(client, live, followUp) : resize(client, live, followUp));
  return true;
}

function noteRestarts({ report }: Context, { kind, name }: Recycle, restarts: string[]): void {
  const finding = report.findings.find((one) => one.resource?.kind === kind && one.name === name);
  if (finding && restarts.length > 0) finding.restarts = restarts;
}

/** Owners can be made to form a cycle. */
const MAX_OWNERS = 10;

const Named = z.object({ name: z.string().optional() }).optional();
const listOf = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);

const Containers = listOf(
  z.object({
    envFrom: listOf(z.object({ secretRef: Named, configMapRef: Named })),
    env: listOf(z.object({ valueFrom: z.object({ secretKeyRef: Named, configMapKeyRef: Named }).optional() })),
  }),
);

const PodSpec = z.object({
  volumes: listOf(
    z.object({
      secret: z.object({ secretName: z.string().optional() }).optional(),
      configMap: Named,
      projected: z.object({ sources: z.array(z.object({ secret: Named, configMap: Named })).nullish() }).optional(),
    }),
  ),
  containers: Containers,
  initContainers: Containers,
});

export function uses(podSpec: unknown, { kind, name }: Pick<Recycle, "kind" | "name">): boolean {
  const { volumes, containers, initContainers } = PodSpec.parse(podSpec);
  const isSecret = kind === "Secret";
  const mounted = volumes.map(({ secret, configMap }) => (isSecret ? secret?.secretName : configMap?.name));
  const read = [...containers, ...initContainers].flatMap(({ envFrom, env }) => [
    ...envFrom.map(({ secretRef, configMapRef }) => (isSecret ? secretRef : configMapRef)),
    ...env.map(({ valueFrom }) => (isSecret ? valueFrom?.secretKeyRef : valueFrom?.configMapKeyRef)),
  ]);
  const projected = volumes
    .flatMap((volume) => volume.projected?.sources ?? [])
    .map(({ secret, configMap }) => (isSecret ? secret : configMap));
  return mounted.includes(name) || [...read, ...projected].some((reference) => reference?.name === name);
}

interface Owner {
  resource: Served;
  live: Live;
}

/** Restarts the workloads of one namespace whose pods use an object. Each is restarted once in a reconcile. */
class Recycler {
  readonly #context: Context;
  readonly #namespace: string;
  readonly #owners = new Map<string, Owner | undefined>();
  readonly #restarted = new Set<string>();
  #pods: Live[] | undefined;

  constructor(context: Context, namespace: string) {
    this.#context = context;
    this.#namespace = namespace;
  }

  /** Returns the workloads, as `Kind/name`. */
  async recycle(used: Recycle): Promise<string[]> {
    this.#pods ??= await this.#context.client.list(Live, PODS, { namespace: this.#namespace });
    const workloads = new Set<string>();
    for (const pod of this.#pods.filter(({ spec }) => uses(spec, used))) {
      const top = await this.#topmostOwner(pod);
      if (!top || !RESTARTABLE.has(top.resource.kind)) continue;
      const workload = `${top.resource.kind}/${top.live.metadata.name}`;
      workloads.add(workload);
      if (!this.#context.isObserving && !this.#restarted.has(workload)) await this.#restart(top, used);
      this.#restarted.add(workload);
    }
    return [...workloads].sort();
  }

  async #topmostOwner(pod: Live): Promise<Owner | undefined> {
    let top: Owner | undefined;
    for (let depth = 0; depth < MAX_OWNERS; depth++) {
      const next = await this.#controllerOf(top?.live ?? pod);
      if (!next) break;
      top = next;
    }
    return top;
  }

  async #controllerOf({ metadata }: Live): Promise<Owner | undefined> {
    const { client } = this.#context;
    const reference = metadata.ownerReferences?.find(({ controller }) => controller);
    if (!reference) return undefined;
    const { apiVersion, kind, name } = reference;
    const key = `${apiVersion} ${kind} ${name}`;
    if (!this.#owners.has(key)) {
      const resource = await discover(client, reference);
      const namespace = resource?.namespaced ? this.#namespace : undefined;
      const live = resource && (await client.get(Live, resource, { namespace, name }));
      this.#owners.set(key, live && { resource, live });
    }
    return this.#owners.get(key);
  }

  async #restart({ resource, live }: Owner, { kind, name }: Recycle): Promise<void> {
    const { client, now } = this.#context;
    const last = mapAt(live, "spec", "template", "metadata", "annotations")[ANNOTATIONS.restartedAt];
    // Stamps are in whole seconds, and the same one again would restart nothing.
    const stamp = formatTime(now()) === last ? formatTime(now() + 1000) : formatTime(now());
    const body = { spec: { template: { metadata: { annotations: { [ANNOTATIONS.restartedAt]: stamp } } } } };
    const reason = `Restart its pods, which use ${kind} ${name}`;
    await client.write(Live, { verb: "merge", resource, target: live.metadata, anyVersion: true, body, reason });
  }
}

const TEMPLATE_HASH = "pod-template-hash";

const Sized = z.object({ spec: z.object({ resources: z.object({ requests: z.object({ storage: Quantity }) }) }) });
const ClaimTemplate = Sized.extend({ metadata: z.object({ name: z.string() }) });
const ClaimTemplates = z.array(ClaimTemplate.optional().catch(undefined)).catch([]);

/** Notes the newest ReplicaSet with the Deployment's template, which is about to lose its owner. */
export async function drainFollowUp(client: TaskClient, deployment: Live): Promise<Drain | undefined> {
  const { namespace, name, uid } = deployment.metadata;
  const [newest] = (await client.list(Live, REPLICA_SETS, { namespace }))
    .filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid))
    .filter((replicaSet) => templateOf(replicaSet) === templateOf(deployment))
    .sort((a, b) => compareText(b.metadata.creationTimestamp ?? "", a.metadata.creationTimestamp ?? ""));
  return newest && { step: "drain", name, before: uid, replicaSet: newest.metadata.name };
}

/** With the new Deployment's labels and owner, the old ReplicaSet is drained by an ordinary rollout. */
async function drain(client: TaskClient, deployment: Live, followUp: Drain): Promise<void> {
  const { namespace, name, uid } = deployment.metadata;
  const old = await client.get(Live, REPLICA_SETS, { namespace, name: followUp.replicaSet });
  if (!old) return;
  const dropped = Object.keys(old.metadata.labels ?? {}).filter((key) => key !== TEMPLATE_HASH);
  const labels = {
    ...Object.fromEntries(dropped.map((key) => [key, null])),
    ...mapAt(deployment, "spec", "selector", "matchLabels"),
  };
  const ownerReferences = [{ apiVersion: DEPLOYMENTS.apiVersion, kind: DEPLOYMENTS.kind, name, uid, controller: true }];
  const reason = `Hand it to the new Deployment ${name}, to be drained`;
  const write = mergeWrite(REPLICA_SETS, old.metadata, { metadata: { labels, ownerReferences } }, reason);
  await client.write(Live, { ...write, anyVersion: true });
}

/** Notes the claims made from each claim template that grows, also those of replicas that are scaled away. */
export async function resizeFollowUp(
  client: TaskClient,
  statefulSet: Live,
  manifest: ExactMap,
): Promise<Resize | undefined> {
  const { namespace, name, uid } = statefulSet.metadata;
  const old = sizesOf(statefulSet);
  const grown = [...sizesOf(plain(manifest))].filter(([template, size]) => isLarger(size, old.get(template)));
  if (grown.length === 0) return undefined;
  const claims = (await client.list(Live, VOLUME_CLAIMS, { namespace, metadataOnly: true }))
    .map(({ metadata }) => metadata.name)
    .filter((claim) => grown.some(([template]) => template === templateOfClaim(claim, name)));
  return { step: "resize", name, before: uid, claims };
}

/** Gives each claim the size of the template that it was made from. A volume cannot shrink, so a larger one stays. */
export async function resize(client: TaskClient, statefulSet: Live, { claims }: Resize): Promise<void> {
  const { namespace, name: owner } = statefulSet.metadata;
  const sizes = sizesOf(statefulSet);
  for (const name of claims) {
    const storage = sizes.get(templateOfClaim(name, owner) ?? "");
    const claim = storage === undefined ? undefined : await client.get(Live, VOLUME_CLAIMS, { namespace, name });
    if (!claim || !isLarger(storage, Sized.safeParse(claim).data?.spec.resources.requests.storage)) continue;
    const body = { spec: { resources: { requests: { storage } } } };
    const reason = `Give it the new size of StatefulSet ${owner}`;
    await client.write(Live, { ...mergeWrite(VOLUME_CLAIMS, claim.metadata, body, reason), anyVersion: true });
  }
}

function templateOf(workload: Live): string {
  const template = mapAt(workload, "spec", "template");
  const labels = { ...mapAt(template, "metadata", "labels"), [TEMPLATE_HASH]: undefined };
  return goJson({ ...template, metadata: { ...mapAt(template, "metadata"), labels } });
}

/** By the name of each claim template. */
function sizesOf(statefulSet: Fields): Map<string, string> {
  const templates = ClaimTemplates.parse(mapAt(statefulSet, "spec").volumeClaimTemplates);
  return new Map(templates.flatMap((one) => (one ? [[one.metadata.name, one.spec.resources.requests.storage]] : [])));
}

/** Kubernetes names a replica's claim `TEMPLATE-STATEFULSET-ORDINAL`. */
function templateOfClaim(claim: string, statefulSet: string): string | undefined {
  const [, stem] = /^(.+)-(?:0|[1-9]\d*)$/.exec(claim) ?? [];
  return stem?.endsWith(`-${statefulSet}`) ? stem.slice(0, -statefulSet.length - 1) : undefined;
}

function isLarger(size: string | undefined, than: string | undefined): boolean {
  return size !== undefined && than !== undefined && parseQuantity(size) > parseQuantity(than);
}
