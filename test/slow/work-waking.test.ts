import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { lambdaContext } from "#infra/local/lambda.ts";
import { gate } from "#test/support/rig.ts";
import { serve } from "#test/support/serve.ts";
import { expectSoon } from "#test/support/wait.ts";
import { AVAILABLE, reasons, workRig, workSandbox } from "#test/support/works.ts";

const sandbox = workSandbox();

const timers = ({ wakes }) => wakes.filter(({ timerAt }) => timerAt);
const noted = async (rig) => (await rig.notes()).map(({ reason }) => reason);
const modeOf = async (rig, object) => (await rig.cluster.get(object)).data.mode;
const edit = (rig, object) => rig.cluster.patch(object, { data: { mode: "edited" } });

describe("a converged scope", () => {
  const manifests = (rig) => [
    rig.object("v1", "Secret", "app", { stringData: { pin: "canary" } }),
    rig.object("v1", "ResourceQuota", "app", { spec: { hard: { cpu: "1000m" } } }),
  ];

  test("reads no object, writes nothing and sets no timer", async () => {
    const rig = await workRig(sandbox);
    await rig.apply(manifests(rig));
    rig.takeWrites();
    rig.reads.length = 0;
    await rig.converge();
    expect([rig.reads.filter(({ query }) => !query?.limit), rig.takeWrites(), timers(rig)]).toEqual([[], [], []]);
  });

  test("is rebuilt from an empty table without a write, though the server rewrites its manifests", async () => {
    const rig = await workRig(sandbox);
    await rig.apply(manifests(rig));
    rig.takeWrites();
    await rig.empty();
    await rig.wake();
    expect([(await rig.snapshot()).tasks.size, rig.takeWrites()]).toEqual([1, []]);
  });
});

describe("drift", () => {
  test("has only the changed object read and written", async () => {
    const rig = await workRig(sandbox);
    const [a, b] = ["a", "b"].map((name) => rig.configMap(name, { mode: "fast" }));
    await rig.apply([a, b]);
    rig.takeWrites();
    rig.reads.length = 0;
    await edit(rig, b);
    await rig.converge();
    const names = (requests) => requests.flatMap(({ path }) => /configmaps\/(.*)/.exec(path)?.[1] ?? []);
    expect([names(rig.reads), rig.takeWrites().length, await modeOf(rig, b)]).toEqual([["b"], 1, "fast"]);
  });

  test("that comes right after the read of a newly named object is not missed", async () => {
    let hasEdited = false;
    async function handle(request, send) {
      const reply = await send();
      if (hasEdited || request.body.metadata.name !== "b") return reply;
      hasEdited = true;
      const [{ id: watch }] = (await rig.send({})).watches.filter(({ plural }) => plural === "configmaps");
      await rig.send({ events: [{ watch, type: "MODIFIED", object: await edit(rig, b) }] });
      return reply;
    }
    const rig = await workRig(sandbox, { handle });
    const [a, b] = ["a", "b"].map((name) => rig.configMap(name, { mode: "fast" }));
    await rig.apply([a]);
    await rig.apply([a, b]);
    expect([hasEdited, await modeOf(rig, b)]).toEqual([true, "fast"]);
  });

  test("is repaired at once ten times in a row, and only that object's fight is then slowed", async () => {
    const rig = await workRig(sandbox);
    let now = Date.now();
    rig.clock.now = () => now;
    const [a, b] = ["a", "b"].map((name) => rig.configMap(name, { mode: "fast" }));
    await rig.apply([a, b]);
    const modes = [];
    for (const object of [...Array(11).fill(a), b]) {
      await edit(rig, object).then(rig.converge);
      modes.push(await modeOf(rig, object));
    }
    expect([modes, await noted(rig)]).toEqual([[...Array(10).fill("fast"), "edited", "fast"], ["Contested"]]);
    now += 5000;
    await rig.wake();
    expect([await modeOf(rig, a), await noted(rig)]).toEqual(["fast", []]);
  });
});

describe("a kind that cannot be listed", () => {
  const isList = ({ path }) => path === "/api/v1/configmaps";

  test("is still applied, is read on a timer, and has a note", async () => {
    const handleRead = (request, send) => (isList(request) ? { status: 403, body: {} } : send());
    const rig = await workRig(sandbox, { handleRead });
    const app = rig.configMap("app", { mode: "fast" });
    expect([reasons(await rig.apply([app])), await noted(rig)]).toEqual([AVAILABLE, ["Unwatched"]]);
    await edit(rig, app);
    rig.clock.skip(30_000);
    await rig.wake();
    expect(await modeOf(rig, app)).toBe("fast");
  });

  test("holds up no Work while its list hangs", async () => {
    const release = gate();
    const rig = await workRig(sandbox, {
      handleRead: (request, send) => (isList(request) ? release.opened.then(send) : send()),
    });
    const applying = rig.submit([rig.configMap("app")]).then(rig.converge);
    await expectSoon(async () => (await rig.cluster.get(rig.work))?.status?.conditions.length).toBe(2);
    release.open();
    await applying;
  });
});

test("a refused manifest is tried again, and neither it nor the server's words reach the table or the log", async () => {
  const rig = await workRig(sandbox);
  const later = `${rig.id}-later`;
  const status = await rig.apply([
    rig.object("v1", "Service", "a", { spec: { type: "canary" } }),
    rig.object("v1", "Secret", "b", { stringData: { pin: "canary" }, metadata: { namespace: later } }),
  ]);
  expect([JSON.stringify(status), timers(rig).length > 0]).toEqual([expect.stringContaining("canary"), true]);

  await rig.cluster.create(rig.scoped("v1", "Namespace", later));
  rig.clock.skip(5000);
  await rig.wake();
  expect(await rig.results()).toEqual(["ManifestApplyFailed", "Applied"]);
  expect((await rig.decoded()) + JSON.stringify(rig.logs)).not.toMatch(/canary|Y2FuYXJ5/);
});

test("a reconcile that runs short of time is finished by the next, with nothing done twice", async () => {
  let deadline = Infinity;
  const handle = (request, send) => (request.body.kind === "ConfigMap" && (deadline = Date.now() + 15_000), send());
  const rig = await workRig(sandbox, { handle });
  await rig.submit(Array.from({ length: 30 }, (_, index) => rig.configMap(`c${index}`)));
  await rig.wake(lambdaContext("test", () => deadline));
  expect([new Set(await rig.results()), (await rig.status()).conditions]).toEqual([
    new Set(["Applied", "PreparingToProcess"]),
    [],
  ]);

  await rig.instance()();
  expect(reasons(await rig.status())).toEqual(AVAILABLE);
  expect(rig.reads.filter(({ path }) => path.includes("/configmaps/"))).toHaveLength(30);
  expect((await rig.cluster.get(rig.appliedWork)).status.appliedResources).toHaveLength(30);
});

test("observing writes nothing, says what it wants without polling, and leaves it to be done once active", async () => {
  const rig = await workRig(sandbox);
  const app = rig.configMap("app", { mode: "fast" });
  await rig.apply([app]);
  rig.takeWrites();
  rig.setMode("observe");
  await edit(rig, app).then(rig.converge);
  const [{ notes }] = (await rig.snapshot()).tasks.values();
  expect(notes).toMatchObject([{ subject: `ConfigMap/${rig.id}/app`, reason: "Wanted" }]);
  expect([rig.takeWrites(), timers(rig), await noted(rig)]).toEqual([[], [], []]);

  rig.clock.skip(1);
  rig.setMode("active");
  await rig.wake();
  expect(await modeOf(rig, app)).toBe("fast");
});

describe("tender serve, with a member that is away,", () => {
  /** A kubeconfig whose server resets every connection. */
  async function awayKubeconfig() {
    const resetting = createServer((socket) => socket.destroy());
    await new Promise((resolve) => resetting.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void resetting.close());
    const [path, text] = [join(sandbox.dir, "away"), await readFile(sandbox.kubeconfig, "utf8")];
    await writeFile(path, text.replace(/127\.0\.0\.1:\d+/, `127.0.0.1:${resetting.address().port}`));
    return path;
  }

  async function serving(...args) {
    const host = await serve({ kubeconfig: sandbox.kubeconfig, args });
    onTestFinished(() => host.stop());
    return host;
  }

  test("gives another member its own Works, and no others", async () => {
    const [here, away] = [await workRig(sandbox), await workRig(sandbox)];
    for (const rig of [here, away]) await rig.submit([rig.configMap("app")]);
    await serving(
      "--engines",
      "work",
      "--cluster",
      `${away.id}=${await awayKubeconfig()}`,
      `${here.id}=${sandbox.kubeconfig}`,
    );
    await expectSoon(() => here.results()).toEqual(["Applied"]);
    expect([await away.status(), await away.cluster.get(away.configMap("app"))]).toEqual([undefined, undefined]);
  });

  test("is ready without its lists or its webhooks, and says why", async () => {
    const host = await serving("--cluster", `away=${await awayKubeconfig()}`);
    expect(host.output()).toMatch(/^ready .*Cannot list appliedworks in cluster away/m);
  });
});
