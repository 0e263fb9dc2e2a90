import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { newBridgeKey, signBatch } from "#clusters/bridge-protocol.ts";
import { lambdaContext } from "#infra/local/lambda-context.ts";
import { TABLE_NAME } from "#infra/local/table.ts";
import { testServer } from "#test/support/http.ts";
import { realQueue } from "#test/support/queues.ts";
import { QUEUE, reviewEvent, submittedJob } from "#test/support/reviews.ts";
import { testSandbox } from "#test/support/sandbox.ts";
import { testStore } from "#test/support/table.ts";

let resources;
beforeAll(async () => {
  execFileSync("npm", ["run", "package"], { stdio: "pipe" });
  const template = await readFile(".serverless/cloudformation-template-update-stack.json", "utf8");
  resources = Object.values(JSON.parse(template).Resources);
});

const ofType = (type) => resources.filter(({ Type }) => Type === `AWS::${type}`).map(({ Properties }) => Properties);

test("the template has the functions, with their table, queue and schedule", async () => {
  const functions = ofType("Lambda::Function");
  expect(functions).toMatchObject([
    { Handler: "dist/lambda/ingest.handler", Runtime: "nodejs24.x" },
    { Handler: "dist/lambda/reconcile.handler", Runtime: "nodejs24.x", RecursiveLoop: "Allow" },
    { Handler: "dist/lambda/resync.handler", Runtime: "nodejs24.x" },
    { Handler: "dist/lambda/webhook.handler", Runtime: "nodejs24.x" },
  ]);
  expect(ofType("DynamoDB::Table")).toHaveLength(1);
  expect(ofType("SQS::Queue")[0].VisibilityTimeout).toBeGreaterThanOrEqual(functions[1].Timeout);
  expect(ofType("Lambda::EventSourceMapping")).toMatchObject([{ FunctionResponseTypes: ["ReportBatchItemFailures"] }]);
  expect(ofType("Events::Rule")).toMatchObject([{ ScheduleExpression: "cron(0/5 * * * ? *)" }]);
  for (const name of ["ingest", "reconcile", "resync", "webhook"]) {
    expect(await readFile(`.serverless/${name}.zip`, "latin1")).toContain(`dist/lambda/${name}.mjs`);
  }
});

test("the bundles admit a Workload and review a Job, given loopback stand-ins for the AWS services", async () => {
  const sandbox = await testSandbox({ controllers: [] });
  onTestFinished(() => sandbox.stop());
  const key = newBridgeKey();
  const record = { format: 1, name: "hub", bridgeKeys: [key], engines: { quota: { mode: "active", since: 1 } } };
  const kubeconfig = await readFile(sandbox.kubeconfig, "utf8");
  const Records = [];
  const services = await testServer(({ headers, body }) => {
    const { Path, Name, MessageBody } = JSON.parse(body);
    if (Path === "/tender/test/clusters")
      return { body: { Parameters: [{ Value: "broken" }, { Value: JSON.stringify(record) }] } };
    if (Name === "/tender/test/kubeconfigs/hub") return { body: { Parameter: { Value: kubeconfig } } };
    if (headers["x-amz-target"] !== "AmazonSQS.SendMessage") return { status: 400, body: {} };
    Records.push({ messageId: String(Records.length), body: MessageBody });
    return { body: { MD5OfMessageBody: createHash("md5").update(MessageBody).digest("hex") } };
  });
  const environment = {
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "local",
    AWS_SECRET_ACCESS_KEY: "local",
    AWS_ENDPOINT_URL: services,
    AWS_ENDPOINT_URL_DYNAMODB: (await testStore()).endpoint,
    POWERTOOLS_LOG_LEVEL: "SILENT",
    TENDER_TABLE: TABLE_NAME,
    TENDER_QUEUE_URL: `${services}/queue`,
    TENDER_PARAMETERS: "/tender/test",
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  async function invoke(name, event) {
    const { handler } = await import(resolve(`dist/lambda/${name}.mjs`));
    return handler(
      event,
      lambdaContext(name, () => Date.now() + 60_000),
    );
  }

  const queue = await realQueue(sandbox.api, 1);
  await invoke("resync", { time: new Date().toISOString() });
  expect(await invoke("reconcile", { Records: Records.splice(0) })).toEqual({ batchItemFailures: [] });

  async function post(batch) {
    const body = JSON.stringify({ events: [], gaps: [], watching: [], ...batch });
    const event = { body, headers: signBatch("hub", key, body), requestContext: { http: { method: "POST" } } };
    return JSON.parse((await invoke("ingest", event)).body);
  }
  const { watches } = await post({});
  const watch = watches.find(({ plural }) => plural === "workloads").id;
  await post({
    events: [{ watch, type: "ADDED", object: await queue.submit("w") }],
    watching: watches.map(({ id }) => id),
  });
  await invoke("reconcile", { Records: Records.splice(0) });
  expect(await queue.running()).toEqual(["w"]);

  const review = reviewEvent("/quota/hub/mutate", submittedJob({ labels: { [QUEUE]: "main" } }));
  const { response } = JSON.parse((await invoke("webhook", review)).body);
  expect(JSON.parse(atob(response.patch))).toEqual([{ op: "add", path: "/spec/suspend", value: true }]);
});
