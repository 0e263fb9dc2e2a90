import { expect, onTestFinished, test, vi } from "vitest";
import { pathOf } from "#clusters/api.ts";
import { listAll } from "#clusters/list.ts";
import { connectionTo, testServer } from "#test/support/http.ts";

test.each([
  ["GET", 2],
  ["PATCH", 1],
])("a %s whose connection is reset is sent %i time(s)", async (method, expected) => {
  let count = 0;
  const server = await testServer((_request, response) => void (count++, response.destroy()));
  expect(await connectionTo(server).send({ method, path: "/" })).toMatchObject({ status: 0 });
  expect(count).toBe(expected);
});

test("many requests at once may share a signal, with no warning of a leak", async () => {
  const warn = vi.spyOn(process, "emitWarning");
  onTestFinished(() => warn.mockRestore());
  const connection = connectionTo(await testServer(() => ({ body: {} })));
  const { signal } = new AbortController();
  await Promise.all(Array.from({ length: 20 }, () => connection.send({ method: "GET", path: "/", signal })));
  expect(warn).not.toHaveBeenCalled();
});

test("64-bit integers survive both ways", async () => {
  const server = await testServer(
    ({ body }, response) => void response.setHeader("content-type", "application/json").end(body),
  );
  const body = { big: 9007199254740993n, small: 1 };
  expect((await connectionTo(server).send({ method: "POST", path: "/", body })).body).toEqual(body);
});

test("a body is also valid YAML, as an apply must be", async () => {
  const server = await testServer(({ body }) => ({ body: String(body) }));
  const reply = await connectionTo(server).send({ method: "PATCH", path: "/", body: { message: "é\u009b\u0085" } });
  expect(reply.body).toBe(String.raw`{"message":"é\u009b\u0085"}`);
});

test("a plain-text 429 gives its text and its delay", async () => {
  const server = await testServer(
    (_request, response) => void response.writeHead(429, { "retry-after": 3 }).end("Too many\n"),
  );
  const reply = await connectionTo(server).send({ method: "GET", path: "/" });
  expect(reply).toEqual({ status: 429, body: { message: "Too many" }, retryAfterMs: 3000 });
});

test("a name stays one segment of the path, below the server's own", async () => {
  const server = await testServer(({ url }) => ({ body: url }));
  const path = pathOf({ apiVersion: "v1", plural: "pods" }, { namespace: "n", name: "a b?x" });
  const { body } = await connectionTo(`${server}/k8s/one/`).send({ method: "GET", path });
  expect(body).toBe("/k8s/one/api/v1/namespaces/n/pods/a%20b%3Fx");
});

test.each(["..", "app/status"])("the name %s is refused and never sent", async (name) => {
  const server = await testServer(() => ({ body: "reached" }));
  const path = pathOf({ apiVersion: "v1", plural: "pods" }, { namespace: "n", name });
  expect(await connectionTo(server).send({ method: "GET", path })).toMatchObject({ status: 400 });
});

test("a list follows its pages", async () => {
  const page = (name, more = {}) => ({
    body: { metadata: { resourceVersion: "7", ...more }, items: [{ metadata: { name, resourceVersion: "1" } }] },
  });
  const server = await testServer(({ url }) =>
    url.includes("continue=next") ? page("b") : page("a", { continue: "next" }),
  );
  const answer = await listAll(
    connectionTo(server),
    { apiVersion: "v1", plural: "pods" },
    ({ metadata }) => metadata.name,
  );
  expect(answer).toEqual({ ok: true, value: { version: "7", items: ["a", "b"] } });
});

test("a read succeeds although every idle connection has been reset", async () => {
  const used = new Set();
  let isThawed = false;
  const server = await testServer((_request, response) => {
    if (isThawed && used.has(response.socket)) return void response.destroy();
    used.add(response.socket);
    return { body: {} };
  });
  const connection = connectionTo(server);
  const read = () => connection.send({ method: "GET", path: "/" });
  await Promise.all([read(), read(), read()]);
  isThawed = true;
  expect(await read()).toMatchObject({ status: 200 });
});

test.each([
  ["an empty refusal keeps its status and delay", 429, "", { status: 429, retryAfterMs: 2000 }],
  [
    "a broken success is no answer, and is not quoted",
    200,
    '{"pin":hunter2}',
    { status: 0, body: { message: "the answer is not valid JSON" } },
  ],
])("%s", async (_name, status, text, reply) => {
  const headers = { "content-type": "application/json", "retry-after": 2 };
  const server = await testServer((_request, response) => void response.writeHead(status, headers).end(text));
  expect(await connectionTo(server).send({ method: "GET", path: "/" })).toMatchObject(reply);
});

test("a list goes on past an empty page, and gives nothing once its token has expired", async () => {
  const server = await testServer(({ url }) =>
    url.includes("continue=")
      ? { status: 410, body: {} }
      : { body: { metadata: { resourceVersion: "7", continue: "next" }, items: null } },
  );
  const answer = await listAll(connectionTo(server), { apiVersion: "v1", plural: "pods" }, String);
  expect(answer).toMatchObject({ ok: false, status: 410 });
});
