import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { lambdaContext } from "#infra/local/lambda.ts";
import { watchId } from "#runtime/watches/watches.ts";
import { gate, intercept, testRig } from "#test/support/rig.ts";
import { kube, testSandbox } from "#test/support/sandbox.ts";
import { CONFIG_MAPS, Guest, seats } from "#test/support/seats.ts";

let sandbox;
beforeAll(async () => {
  sandbox = await testSandbox({ crds: [], controllers: [] });
});
afterAll(() => sandbox?.stop());

/** A namespace of ConfigMaps under the seats engine, whose parts the test may replace. */
async function party(names, { room = 1, mode = "active", handle, engine: change = (_engine) => ({}) } = {}) {
  const cluster = kube(sandbox.api);
  const namespace = `ns-${randomUUID()}`;
  const guest = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace } });
  await cluster.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  for (const name of names) await cluster.create(guest(name));

  const base = seats(namespace, room);
  const engine = { ...base, ...change(base) };
  const api = intercept(sandbox.api, handle);
  const all = () => cluster.list({ ...CONFIG_MAPS, namespace });
  return {
    ...(await testRig(engine, { api, mode })),
    cluster,
    namespace,
    engine,
    guest,
    writes: api.writes,
    seated: async () => (await all()).filter(({ data }) => data?.seat).map(({ metadata }) => metadata.name),
  };
}

const isFence = ({ body }) => body.metadata.annotations !== undefined;
const failure = (status, more = {}) => ({ status, body: { message: "quoting a canary" }, ...more });
const reasons = async (rig) =>
  (await rig.notes()).map(({ subject, reason }) => `${subject.split("/").at(-1)} ${reason}`);
const planOf = (parts) => ({ writes: [], tasks: [], notes: [], ...parts });

describe("claims", () => {
  test("are journalled before they are sent, and settled by the answer alone", async () => {
    const openWhenSent = [];
    const rig = await party(["a", "b", "c"], {
      room: 2,
      handle: async (_request, send) => openWhenSent.push((await rig.snapshot()).claims.size) && send(),
    });
    await rig.wake();
    expect([await rig.seated(), openWhenSent]).toEqual([
      ["a", "b"],
      [2, 2],
    ]);
    expect([(await rig.snapshot()).claims.size, await reasons(rig)]).toEqual([0, ["c Full"]]);
  });

  test("that landed with their answer lost are not sent again, and keep their seat", async () => {
    const rig = await party(["a", "b"], {
      handle: (request, send) => (isFence(request) ? send() : send().then(() => failure(0))),
    });
    await rig.wake();
    expect([await rig.seated(), rig.writes.map(isFence)]).toEqual([["a"], [false, true]]);
    expect((await rig.snapshot()).claims.size).toBe(0);
  });

  test("of a frozen pass cannot land once another pass has fenced them", async () => {
    const [frozen, thaw, late] = [gate(), gate(), gate()];
    const rig = await party(["b"]);
    const freezing = intercept(sandbox.api, async (_request, send) => {
      frozen.open();
      await thaw.opened;
      late.open(await send({ signal: undefined }));
      return late.opened;
    });
    const stuckClock = {
      ...rig.clock,
      now: Date.now,
      sleep: (...wait) => thaw.opened.then(() => rig.clock.sleep(...wait)),
    };
    const firstPass = rig.instance({ connect: async () => freezing, clock: stuckClock })();
    await frozen.opened;

    await rig.cluster.create(rig.guest("a"));
    rig.clock.skip(10_000);
    await rig.converge();
    thaw.open();
    expect((await late.opened).status).toBe(409);
    await firstPass;
    expect(await rig.seated()).toEqual(["a"]);
  });

  test("that cannot be fenced stay charged, and are shown", async () => {
    const rig = await party(["a", "b"], { handle: async () => failure(500) });
    rig.clock.now = () => 1_000_000;
    await rig.wake();
    expect(rig.writes.map(isFence)).toEqual([false, true, true, true]);
    expect(await reasons(rig)).toEqual(expect.arrayContaining(["a ClaimUnsettled", "a Failing", "b Full"]));
    expect(rig.wakes).toMatchObject([{ delay: 1 }]);
  });

  test("that are refused free their seat, and the server's words stay out of the table and the log", async () => {
    const rig = await party(["a", "b"], {
      handle: async ({ path }, send) => (path.endsWith("/a") ? failure(403) : send()),
    });
    rig.clock.now = () => 1_000_000;
    await rig.wake();
    expect([await rig.seated(), rig.writes.some(isFence)]).toEqual([["b"], false]);
    expect(rig.wakes).toMatchObject([{ delay: 1 }]);
    expect(JSON.stringify(rig.logs)).toContain("403 Forbidden");
    expect((await rig.decoded()) + JSON.stringify(rig.logs)).not.toContain("canary");
  });

  test("on an object that has changed or gone are decided again from a fresh read", async () => {
    const rig = await party(["a", "b"], { mode: "observe" });
    await rig.wake();
    await rig.cluster.delete(rig.guest("a"));
    await rig.cluster.patch(rig.guest("b"), { data: { filler: "changed" } });
    rig.setMode("active");
    await rig.wake();
    expect(await rig.seated()).toEqual(["b"]);
  });
});

describe("writes", () => {
  const filling =
    (filler) =>
    ({ guests }) => ({
      decide: (view) => {
        const write = { verb: "merge", resource: CONFIG_MAPS, body: { data: { filler } }, reason: "Fill" };
        return planOf({ writes: view.all(guests).map(({ metadata }) => ({ ...write, target: metadata })) });
      },
    });

  test("that would change nothing are not sent", async () => {
    const rig = await party(["a"], { engine: filling("x") });
    await rig.wake();
    await rig.converge();
    expect(rig.writes).toHaveLength(1);
  });

  test("that another controller keeps undoing slow down", async () => {
    const rig = await party(["a"], { engine: filling("x") });
    rig.clock.now = () => 1_000_000;
    for (let round = 0; round < 6; round++) {
      await rig.cluster.patch(rig.guest("a"), { data: { filler: "mine" } });
      await rig.converge();
    }
    expect([rig.writes.length, await reasons(rig)]).toEqual([3, ["a Repeating"]]);
  });

  test("wait for as long as Retry-After says", async () => {
    const rig = await party(["a"], {
      engine: filling("x"),
      handle: async () => failure(429, { retryAfterMs: 20_000 }),
    });
    await rig.wake();
    expect(rig.writes).toHaveLength(1);
    expect(rig.wakes[0].delay).toBeGreaterThan(15);
  });

  test("that hang hold up no other", async () => {
    const [hanging, release] = [gate(), gate()];
    const handle = async ({ path }, send) => {
      if (path.endsWith("/a")) await (hanging.open(), release.opened);
      return send();
    };
    const rig = await party(["a"], { room: 2, handle });
    const invocation = rig.wake();
    await hanging.opened;
    await rig.cluster.create(rig.guest("b"));
    await rig.resync();
    await expect.poll(rig.seated, { timeout: 10_000 }).toEqual(["b"]);
    release.open();
    await invocation;
    expect([await rig.seated(), rig.writes.some(isFence)]).toEqual([["a", "b"], false]);
  });
});

describe("modes", () => {
  test("observe records what it wants, and writes nothing", async () => {
    const rig = await party(["a", "b"], { mode: "observe" });
    await rig.wake();
    expect([rig.writes, (await reasons(rig)).sort()]).toEqual([[], ["a Wanted", "b Full"]]);
  });

  test("a journalled pause holds for a function whose registry still says active", async () => {
    const rig = await party(["a"]);
    const outdated = structuredClone(rig.clusters);
    rig.setMode("paused");
    await rig.wake();
    await rig.instance({ registry: { clusters: async () => outdated } })();
    expect([rig.writes, await rig.notes()]).toEqual([[], []]);
  });
});

describe("watches", () => {
  const widgets = { resource: { apiVersion: "example.com/v1", kind: "Widget", plural: "widgets" }, schema: Guest };

  test.each([
    ["a kind that is not served makes the scope wait, and say so", false, [], ["Scope KindsNotServed"]],
    ["an optional one reads as empty", true, ["a"], []],
  ])("%s", async (_name, optional, seated, notes) => {
    const rig = await party(["a"], { engine: ({ guests }) => ({ watches: () => [guests, { ...widgets, optional }] }) });
    await rig.wake();
    expect([await rig.seated(), await reasons(rig)]).toEqual([seated, notes]);
  });

  test("nothing is decided while a list fails", async () => {
    const rig = await party(["a"]);
    await rig.instance({ connect: async () => ({ send: async () => failure(403) }) })();
    expect([await rig.seated(), await reasons(rig)]).toEqual([[], ["Scope ListFailed"]]);
    expect(rig.wakes).toMatchObject([{ delay: 1 }]);
    await rig.wake();
    expect([await rig.seated(), await reasons(rig)]).toEqual([["a"], []]);
  });

  test("a list waits out a Retry-After, whatever wakes the scope", async () => {
    const rig = await party(["a"]);
    let lists = 0;
    const wake = rig.instance({
      connect: async () => ({ send: async () => (lists++, failure(429, { retryAfterMs: 30_000 })) }),
    });
    for (let count = 0; count < 3; count++) await wake();
    expect([lists, await reasons(rig)]).toEqual([1, ["Scope ListFailed"]]);
    expect(rig.wakes[0].delay).toBeGreaterThan(25);
  });

  test("a 404 for what the bridge is watching is a failure, not an empty list", async () => {
    const rig = await party(["a"]);
    await rig.send({ watching: [watchId(rig.engine.guests)] });
    await rig.instance({ connect: async () => ({ send: async () => failure(404) }) })();
    expect(await reasons(rig)).toEqual(["Scope ListFailed"]);
  });

  test("a changed schema is listed afresh", async () => {
    const rig = await party(["a"], { room: 0 });
    await rig.wake();
    const next = seats(rig.namespace, 0, Guest.extend({ immutable: z.boolean().default(false) }));
    await rig.instance({ engines: [next] })();
    const { watches } = await rig.snapshot();
    expect([...watches.values()].flatMap(({ objects }) => [...objects.values()])).toMatchObject([
      { fact: { immutable: false } },
    ]);
  });

  test("a list stores only its difference", async () => {
    const rig = await party(["a"], { room: 0 });
    await rig.wake();
    await rig.converge();
    expect((await rig.decoded()).match(/"type":"change"/g)).toHaveLength(1);
  });

  test("facts from before an etcd restore give way to a list", async () => {
    const rig = await party(["a", "b"], { mode: "observe" });
    await rig.wake();
    const fromLostHistory = (name) => ({
      watch: watchId(rig.engine.guests),
      type: "MODIFIED",
      object: {
        metadata: { ...rig.guest(name).metadata, uid: "lost", resourceVersion: "99999999" },
        data: { seat: "yes" },
      },
    });
    const { watches } = await rig.send({ events: ["b", "ghost"].map(fromLostHistory) });
    await rig.send({ gaps: [{ watch: watches[0].id, from: "1" }], watching: [watches[0].id] });
    rig.setMode("active");
    await rig.wake();
    expect(await rig.seated()).toEqual(["a"]);
  });

  test("lists stand in each second until a healthy bridge reports the watch", async () => {
    const rig = await party([]);
    await rig.send({});
    await rig.wake();
    expect(rig.wakes.at(-1)).toMatchObject({ delay: 1 });
    await rig.cluster.create(rig.guest("a"));
    rig.clock.skip(1000);
    await rig.wake();
    expect(await rig.seated()).toEqual(["a"]);

    await rig.send({ watching: [watchId(rig.engine.guests)] });
    rig.wakes.length = 0;
    rig.clock.skip(2000);
    await rig.wake();
    expect(rig.wakes).toEqual([]);
  });

  test("an unreadable object keeps its seat, and is shown", async () => {
    const rig = await party(["a", "b"]);
    await rig.wake();
    await rig.cluster.patch(rig.guest("a"), { data: { seat: "garbled" } });
    await rig.converge();
    expect([rig.writes.length, (await reasons(rig)).sort()]).toEqual([1, ["a Unreadable", "b Full"]]);
  });
});

describe("tasks", () => {
  const tasked =
    (run) =>
    ({ guests }) => ({
      decide: ({ savedProgress }) =>
        planOf({
          tasks:
            savedProgress.get("t")?.progress === "done"
              ? []
              : [{ target: { kind: "t", name: "" }, key: "t", reason: "Test", run: (io) => run(io, guests.namespace) }],
        }),
    });

  async function replace(io, namespace) {
    const { value: old } = await io.get(CONFIG_MAPS, { namespace, name: "a" });
    const deletion = { verb: "delete", resource: CONFIG_MAPS, target: old.metadata, reason: "Replace" };
    const answers = [
      await io.dryRun(deletion),
      await io.write({ ...deletion, target: { ...old.metadata, resourceVersion: "1" } }),
    ];
    await io.saveProgress("deleting");
    answers.push(await io.write(deletion));
    await io.write({
      verb: "create",
      resource: CONFIG_MAPS,
      target: { namespace, name: "b" },
      body: {},
      reason: "Replace",
    });
    const names = (await io.list(CONFIG_MAPS, { namespace })).value.map(({ metadata }) => metadata.name);
    const message = `${answers.map(({ status = 200 }) => status).join()} left ${names.join()}`;
    return { progress: "done", notes: [{ subject: "t", reason: "Replaced", message }], wakeAt: io.now() + 30_000 };
  }

  test("reach the cluster through io, with refusals as values and the saved progress journalled first", async () => {
    const savedProgress = [];
    const handle = async (_request, send) => (savedProgress.push((await rig.snapshot()).tasks.get("t")?.memo), send());
    const rig = await party(["a"], { engine: tasked(replace), handle });
    await rig.wake();
    expect(savedProgress).toEqual([undefined, undefined, "deleting", "deleting"]);
    expect((await rig.snapshot()).tasks.get("t")).toMatchObject({
      memo: "done",
      notes: [{ message: "200,409,200 left b" }],
    });
    expect(rig.wakes[0].delay).toBeGreaterThan(25);
  });

  test("end at their first write in observe mode", async () => {
    const rig = await party(["a"], { engine: tasked(replace), mode: "observe" });
    await rig.wake();
    expect(rig.writes.filter(({ query }) => !query?.dryRun)).toEqual([]);
    expect((await rig.snapshot()).tasks.get("t").notes).toMatchObject([{ reason: "Wanted", message: "Replace" }]);
  });

  test("that throw back off, and say why", async () => {
    const rig = await party([], { engine: tasked(() => Promise.reject(new Error("no luck"))) });
    await rig.wake();
    expect(await rig.notes()).toMatchObject([{ subject: "Task/t", message: expect.stringContaining("no luck") }]);
  });
});

describe("invocations", () => {
  test("a wake that finds the lease held sets a timer, and the holder sees the new entries after releasing", async () => {
    const rig = await party([]);
    const update = async (key, attributes, expected) => {
      if (attributes.expiresAt === 0 && rig.wakes.length === 0) {
        await rig.cluster.create(rig.guest("a"));
        await rig.converge();
      }
      return rig.table.update(key, attributes, expected);
    };
    await rig.instance({ table: { ...rig.table, update } })();
    expect(rig.wakes.at(-1).timerAt).toBeGreaterThan(0);
    expect(await rig.seated()).toEqual(["a"]);
  });

  test("one that fails logs the cause, and sets a timer", async () => {
    const rig = await party([]);
    await expect(rig.instance({ connect: () => Promise.reject(new Error("throttled")) })()).rejects.toThrow(
      "throttled",
    );
    expect(rig.wakes).toMatchObject([{ delay: 10 }]);
  });

  test("one that runs out of time hands over to the next", async () => {
    let deadline = Infinity;
    const handle = async (_request, send) => ((deadline = Date.now() + 15_000), send());
    const rig = await party(["a"], { handle });
    await rig.wake(lambdaContext("test", () => deadline));
    expect([rig.wakes, (await rig.snapshot()).claims.size]).toEqual([[{ scope: rig.scope, delay: 0 }], 0]);
  });
});
