import type { Kube, KubeObject } from "#infra/local/sandbox/kube.ts";
import { describeObject } from "#kube/object.ts";
import type { Check, Reference } from "./format.ts";
import { mismatch } from "./pattern.ts";

function describe(reference: Reference): string {
  const { namespace, name, selector, owner } = reference;
  return describeObject(reference, { namespace, name: name ?? selector ?? (owner ? `(owned by ${owner})` : "*") });
}

async function find(cluster: Kube, reference: Reference): Promise<KubeObject[]> {
  const { name, owner } = reference;
  const found = name ? [await cluster.get({ ...reference, name })] : await cluster.list(reference);
  const ownership = owner ? { metadata: { ownerReferences: [{ name: owner }] } } : {};
  return found.filter((object) => object !== undefined).filter((object) => !mismatch(ownership, object));
}

export async function findOne(cluster: Kube, reference: Reference): Promise<KubeObject> {
  const found = await find(cluster, reference);
  if (found.length !== 1) throw new Error(`${describe(reference)}: want one object, found ${found.length}`);
  return found[0];
}

/** Why a check does not hold now, or undefined where it does. */
export async function whyUnmet(cluster: Kube, check: Check): Promise<string | undefined> {
  const reasons = (await find(cluster, check)).map((object) => mismatch(check.match, object));
  const matching = reasons.filter((reason) => !reason).length;
  const wanted = check.absent ? 0 : check.count;
  if (matching === wanted) return undefined;
  return [`${describe(check)}: ${matching} match, want ${wanted}`, reasons.find(Boolean)].filter(Boolean).join("; ");
}
