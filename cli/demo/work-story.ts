import * as z from "zod";
import type { Kube } from "#infra/local/sandbox/kube.ts";
import { Condition, findCondition } from "#kube/conditions.ts";
import { compareVersions, describeRef, Metadata } from "#kube/object.ts";
import type { Narrator } from "./narrator.ts";
import { heading, print, printRows } from "./print.ts";

export const MEMBER = "m1";

const WORK = {
  apiVersion: "placement.kubernetes-fleet.io/v1beta1",
  kind: "Work",
  namespace: `fleet-member-${MEMBER}`,
  name: "shop",
};
const SETTINGS = { apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "settings" };

const conditions = z.array(Condition);
const identifier = z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() });
const Work = z.object({
  status: z.object({ conditions, manifestConditions: z.array(z.object({ identifier, conditions })) }).optional(),
});
const Stored = z.object({ metadata: Metadata, data: z.object({ checkout: z.string() }).optional() });

export async function tellWorkStory(narrator: Narrator, member: Kube): Promise<void> {
  heading(`8. A Work on the hub is applied to the member ${MEMBER}, in waves`);
  await narrator.kubectl("apply", "01-shop.yaml");
  const expected = { available: "AllManifestsAvailable", order: ["Namespace", "ConfigMap", "Service"] };
  const { rows } = await narrator.check(describeRef(WORK), expected, () => readWork(narrator.cluster, member));
  printRows(["IN ORDER OF CREATION", "APPLIED", "AVAILABLE"], rows);

  heading("9. Someone edits an object on the member, and Tender undoes it");
  const edit = { data: { checkout: "disabled" } };
  print(`${MEMBER}$ kubectl patch configmap settings -n shop -p '${JSON.stringify(edit)}'`, "cyan");
  await member.patch(SETTINGS, edit);
  const editedAt = performance.now();
  const subject = describeRef(SETTINGS);
  const { checkout } = await narrator.check(subject, { checkout: "enabled" }, async () => ({
    checkout: Stored.parse(await member.get(SETTINGS)).data?.checkout,
  }));
  print(`${subject} has checkout: ${checkout} again, ${Math.round(performance.now() - editedAt)} ms later`, "green");
}

/** The sandbox keeps every kind in one etcd, so the versions of unchanged objects tell the order of their creation. */
async function readWork(hub: Kube, member: Kube) {
  const { status } = Work.parse(await hub.get(WORK));
  const entries = await Promise.all(
    (status?.manifestConditions ?? []).map(async (entry) => {
      const object = Stored.optional().parse(await member.get({ apiVersion: "v1", ...entry.identifier }));
      return { ...entry, version: object?.metadata.resourceVersion ?? "" };
    }),
  );
  entries.sort((a, b) => compareVersions(a.version, b.version));
  return {
    available: findCondition(status?.conditions, "Available")?.reason,
    order: entries.map(({ identifier }) => identifier.kind),
    rows: entries.map(({ identifier, conditions }) => [
      describeRef(identifier),
      ...conditions.map((condition) => condition.status),
    ]),
  };
}
