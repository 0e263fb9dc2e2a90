import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import { SSMClient } from "@aws-sdk/client-ssm";
import * as z from "zod";
import { engines } from "#engines/index.ts";
import { AWS_TIMEOUTS, dynamoTable } from "#journal/dynamo-table.ts";
import { systemClock } from "#runtime/clock.ts";
import { structuredLog } from "#runtime/log.ts";
import type { Ports } from "#runtime/ports.ts";
import { parameterRegistry } from "./parameters.ts";

const Environment = z.object({
  TENDER_TABLE: z.string().min(1),
  TENDER_QUEUE_URL: z.url(),
  TENDER_PARAMETERS: z.string().startsWith("/"),
});

export function awsPorts(): Ports & { ssm: SSMClient; prefix: string } {
  const { TENDER_TABLE, TENDER_QUEUE_URL: QueueUrl, TENDER_PARAMETERS: prefix } = Environment.parse(process.env);
  const options = { requestHandler: AWS_TIMEOUTS };
  const sqs = new SQSClient(options);
  const ssm = new SSMClient(options);
  const log = structuredLog();
  return {
    table: dynamoTable(new DynamoDBClient(options), TENDER_TABLE),
    queue: {
      async send(wake, DelaySeconds) {
        await sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: JSON.stringify(wake), DelaySeconds }));
      },
    },
    registry: parameterRegistry(ssm, prefix, log),
    clock: systemClock,
    engines,
    log,
    ssm,
    prefix,
  };
}
