import { once } from "node:events";
import type { Server } from "node:http";
import {
  CreateTableCommand,
  DynamoDBClient,
  ResourceInUseException,
  ResourceNotFoundException,
  waitUntilTableExists,
} from "@aws-sdk/client-dynamodb";
import dynalite from "dynalite";
import { hashToken } from "#clusters/tokens.ts";
import { CLIENT_OPTIONS, dynamoTable } from "#journal/dynamo-table.ts";
import type { Table } from "#journal/store.ts";
import { closeServer, listenOnLoopback } from "./loopback.ts";
import { checkFiles, recordSizes } from "./table-files.ts";

export const TABLE_NAME = "tender";

/**
 * Keeps its data in the folder, or in memory without one. With an access key it answers only clients that name it:
 * dynalite itself checks no credentials, and allows every origin.
 */
export async function startDynalite(path?: string, port = 0, accessKey?: string) {
  if (path) await checkFiles(path);
  const server = dynalite({ path, createTableMs: 0, deleteTableMs: 0 });
  if (accessKey) requireAccessKey(server, accessKey);
  const underWay = new Set<Promise<unknown>>();
  server.on("request", (_request, response) => {
    const answered = once(response, "close").finally(() => underWay.delete(answered));
    underWay.add(answered);
  });
  async function stop() {
    // dynalite throws out of a callback, and so ends the process, if its database closes under a request.
    server.removeAllListeners("request").on("request", (request) => request.destroy());
    await Promise.allSettled(underWay);
    await closeServer(server);
    if (path) await recordSizes(path);
  }
  return { endpoint: await listenOnLoopback(server, port), stop };
}

function requireAccessKey(server: Server, accessKey: string): void {
  const [answer] = server.listeners("request");
  const expected = hashToken(accessKey);
  server.removeAllListeners("request").on("request", (request, response) => {
    const given = /Credential=([^/]*)/.exec(request.headers.authorization ?? "")?.[1] ?? "";
    if (hashToken(given) === expected) answer?.call(server, request, response);
    else
      response.writeHead(403, { connection: "close" }).end("This table answers only the tender serve that runs it.\n");
  });
}

/** Never looks for AWS credentials, so the embedded host cannot reach an account by accident. */
export function localClient(endpoint: string, accessKeyId = "local"): DynamoDBClient {
  const credentials = { accessKeyId, secretAccessKey: "local" };
  return new DynamoDBClient({ endpoint, region: "us-east-1", credentials, ...CLIENT_OPTIONS });
}

/** Creates the table if it is missing, now or at any later request: a local DynamoDB may come back empty. */
export async function openTable(client: DynamoDBClient): Promise<Table> {
  await createTable(client);
  client.middlewareStack.add((next) => async (request) => {
    try {
      return await next(request);
    } catch (error) {
      if (error instanceof ResourceNotFoundException) await createTable(client);
      throw error;
    }
  });
  return dynamoTable(client, TABLE_NAME);
}

async function createTable(client: DynamoDBClient): Promise<void> {
  const command = new CreateTableCommand({
    TableName: TABLE_NAME,
    BillingMode: "PAY_PER_REQUEST",
    AttributeDefinitions: [
      { AttributeName: "pk", AttributeType: "S" },
      { AttributeName: "sk", AttributeType: "S" },
    ],
    KeySchema: [
      { AttributeName: "pk", KeyType: "HASH" },
      { AttributeName: "sk", KeyType: "RANGE" },
    ],
  });
  try {
    await client.send(command);
  } catch (error) {
    if (!(error instanceof ResourceInUseException)) throw error;
  }
  await waitUntilTableExists({ client, minDelay: 0.05, maxDelay: 0.5, maxWaitTime: 30 }, { TableName: TABLE_NAME });
}
