import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { lambdaContext } from "#infra/local/lambda.ts";
import { MAX_ENTRY_BYTES } from "#journal/entries.ts";
import { AVAILABLE, reasons, workRig, workSandbox } from "#test/support/works.ts";

const sandbox = workSandbox();

test("a Work of more than 5,000 manifests is refused in its status, and keeps what it had", async () => {
  const rig = await workRig(sandbox);
  await rig.apply([rig.configMap("app")]);
  const { conditions } = await rig.apply(Array.from({ length: 5001 }, (_, index) => rig.configMap(`c${index}`)));
  expect(conditions).toMatchObject([
    { type: "Applied", status: "False", message: expect.stringContaining("Split it") },
  ]);
  expect(await rig.results()).toEqual(["Applied"]);
});

test("a Work of 1,000 manifests is applied and pruned across invocations, with nothing lost", async () => {
  let allowance;
  const rig = await workRig(sandbox, { handle: (_request, send) => (allowance--, send()) });
  /** Each is a cold function, whose time runs short after 300 writes. */
  async function invokeUntilQuiet() {
    for (let count = 1; ; count++) {
      allowance = 300;
      await rig.instance()(lambdaContext("test", () => Date.now() + (allowance > 0 ? 60_000 : 15_000)));
      if (allowance > 0) return count;
    }
  }
  const onMember = () => rig.cluster.list({ apiVersion: "v1", kind: "ConfigMap", namespace: rig.id });

  // Long names that do not compress.
  const manifests = Array.from({ length: 1000 }, () => rig.configMap(randomBytes(125).toString("hex"), { a: "1" }));
  await rig.submit(manifests);
  expect(await invokeUntilQuiet()).toBe(4);
  expect(reasons(await rig.status())).toEqual(AVAILABLE);
  expect((await rig.cluster.get(rig.appliedWork)).status.appliedResources).toHaveLength(1000);
  expect(rig.takeWrites().filter(({ path }) => path.includes("/configmaps"))).toHaveLength(1000);

  await rig.submit(manifests.slice(0, 1));
  await rig.resync();
  expect(await invokeUntilQuiet()).toBe(4);
  expect([await rig.results(), (await onMember()).length]).toEqual([["Applied"], 1]);
  expect(Math.max(...(await rig.items()).map(({ body }) => body?.B.length ?? 0))).toBeLessThan(MAX_ENTRY_BYTES);
}, 300_000);
